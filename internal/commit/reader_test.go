package commit

import (
	"strconv"
	"testing"

	"syncd/internal/targets"
	"syncd/internal/targets/targettest"
)

func TestFinderCacheIsBounded(t *testing.T) {
	reader := &recordReader{target: &targettest.Stub{}, finders: map[string]targets.Finder{}}
	for i := range 3 * maxCachedFinders {
		if _, err := reader.getFinder(t.Context(), nil, []*targets.Field{{Name: strconv.Itoa(i)}}); err != nil {
			t.Fatal(err)
		}
		if len(reader.finders) == 0 || len(reader.finders) > maxCachedFinders {
			t.Fatalf("%d cached finders, expected 1 to %d", len(reader.finders), maxCachedFinders)
		}
	}
}
