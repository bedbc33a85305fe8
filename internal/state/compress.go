package state

import (
	"bytes"
	"slices"

	"github.com/klauspost/compress/s2"

	"syncd/internal/codec"
)

// compressedPageMarker begins a compressed page. Any other begins with the length of a key, which is not 0.
var compressedPageMarker = []byte{0}

// encodePage returns the stored form of a page's pairs, which are compressed if that saves space.
// The result shares no memory with pairs.
func encodePage(pairs []byte) []byte {
	compressed := slices.Concat(compressedPageMarker, compress(pairs))
	if len(compressed) < len(pairs) {
		return codec.AppendChecksum(compressed)
	}
	return codec.AppendChecksum(slices.Clip(pairs))
}

// decodePage returns the pairs of a page, which may be uncompressed, in buffer if that is large enough.
func decodePage(buffer, stored []byte) ([]byte, error) {
	data, err := codec.VerifyChecksum(stored)
	if compressed, ok := bytes.CutPrefix(data, compressedPageMarker); ok {
		return decompress(buffer, compressed)
	}
	return append(buffer[:0], data...), err
}

// compressBlob returns the stored form of data: compressed, with a checksum.
func compressBlob(data []byte) []byte { return codec.AppendChecksum(compress(data)) }

// decompressBlob is the inverse of compressBlob.
func decompressBlob(stored []byte) (string, error) {
	compressed, err := codec.VerifyChecksum(stored)
	if err != nil {
		return "", err
	}
	data, err := decompress(nil, compressed)
	return string(data), err
}

func compress(data []byte) []byte {
	return s2.Encode(nil, data) //nolint:staticcheck // The successor of s2.Encode takes at most 8 MB.
}

func decompress(buffer, compressed []byte) ([]byte, error) {
	data, err := s2.Decode(buffer[:cap(buffer)], compressed)
	if err != nil {
		return nil, codec.ErrCorrupt
	}
	return data, nil
}
