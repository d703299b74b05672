package link

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// decoding accepts what encoding/json writes. The library is that package's successor, and reads a fleet's
// reports in half the time. Bodies are still written by encoding/json, since revisions are hashes of them.
var decoding = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsonv1.FormatDurationAsNano(true))

func unmarshal(data []byte, value any) error { return jsonv2.Unmarshal(data, value, decoding) }
