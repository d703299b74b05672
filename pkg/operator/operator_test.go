package operator_test

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-project/berth/pkg/operator"
)

func TestDecodeUntrusted(t *testing.T) {
	type object struct {
		Size resource.Quantity `json:"size"`
		Text string            `json:"text"`
	}
	for _, size := range []string{`"1e999999999"`, `" 1E-999999999"`, `1e+999999999`, `"` + strings.Repeat("9", 1000) + `"`} {
		if _, err := operator.DecodeUntrusted[object]([]byte(`{"size":`+size+`}`), json.Unmarshal); err == nil || !strings.Contains(err.Error(), "at most 64 digits") {
			t.Errorf("%.20s got %v", size, err)
		}
	}
	got, err := operator.DecodeUntrusted[object]([]byte(`{"size":"1e3","text":"12e45678 \u00e91234"}`), json.Unmarshal)
	if err != nil || got.Size.Value() != 1000 || got.Text != "12e45678 é1234" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTruncateKeepsWholeCharacters(t *testing.T) {
	for text, want := range map[string]string{"ééé": "ééé", "éééé": "é..."} {
		if got := operator.Truncate(text, 6); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
