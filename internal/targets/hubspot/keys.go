package hubspot

import (
	"context"
	"encoding/json/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"syncd/internal/record"
	"syncd/internal/targets"
	"syncd/internal/targets/httpapi"
)

type searchRequest struct {
	FilterGroups []searchFilterGroup `json:"filterGroups"`
	Properties   []string            `json:"properties"`
	Limit        int                 `json:"limit"`
}

type searchFilterGroup struct {
	Filters []searchFilter `json:"filters"`
}

type searchFilter struct {
	PropertyName string `json:"propertyName"`
	Operator     string `json:"operator"`
}

type recordPage struct {
	Results []storedRecord `json:"results"`
	Paging  paging         `json:"paging"`
}

// listKeys implements targets.Capabilities.ListKeys. Search lags behind writes, so it is used only for an
// object with more than one page of records, of which the first has no key.
func (a *Account) listKeys(ctx context.Context, object *targets.Object, key *targets.Field) (record.Row, bool, error) {
	path, properties := "/crm/objects/"+a.version+"/"+object.Name, listMatchProperties(key)
	query := url.Values{"limit": {strconv.Itoa(batchSize)}, "properties": {strings.Join(properties, ",")}}
	var page recordPage
	if err := a.get(ctx, path+"?"+query.Encode(), &page); err != nil {
		return nil, false, err
	}
	if page.Paging.Next.After != "" && len(page.listKeys(key)) == 0 {
		group := searchFilterGroup{[]searchFilter{{PropertyName: key.Name, Operator: "HAS_PROPERTY"}}}
		body, err := json.Marshal(searchRequest{[]searchFilterGroup{group}, properties, batchSize})
		if err != nil {
			return nil, false, err
		}
		page = recordPage{}
		if err := a.post(ctx, httpapi.Request{Path: path + "/search", Body: body}, &page); err != nil {
			return nil, false, err
		}
	}
	if page.Paging.Next.After != "" {
		return nil, false, nil
	}
	return page.listKeys(key), true, nil
}

// listKeys returns the values by which key identifies the page's records.
func (p *recordPage) listKeys(key *targets.Field) record.Row {
	var keys record.Row
	for i := range p.Results {
		for _, text := range p.Results[i].listMatchValues(key) {
			keys = append(keys, parseValue(key, text))
		}
	}
	return slices.DeleteFunc(keys, record.Value.IsNull)
}
