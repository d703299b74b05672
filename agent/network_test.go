package agent

import (
	"flag"
	"io"
	"testing"
)

func TestAllowFromTakesOnlyWholePeers(t *testing.T) {
	for text, valid := range map[string]bool{
		`{"podSelector":{},"namespaceSelector":{}}`: true,
		`{"podSelector":{}}`:                        false,
		`{"ipBlock":{"cidr":"10.0.0.0/8"}}`:         true,
		`{}`:                                        false,
		`monitoring`:                                false,
		`{"podSelector":{"matchLabel":{"a":"b"}},"namespaceSelector":{}}`: false, // if the typo were dropped, it would select every pod
		`{"podSelector":{},"ipBlock":{"cidr":"10.0.0.0/8"}}`:              false,
	} {
		var policy NetworkPolicy
		flags := flag.NewFlagSet("agent", flag.ContinueOnError)
		flags.SetOutput(io.Discard)
		policy.AddFlags(flags)
		err := flags.Parse([]string{"--allow-from=" + text})
		if added := len(policy.peers("berth-system")) == 2; (err == nil) != valid || added != valid {
			t.Errorf("%s: got %v and %+v, want valid = %t", text, err, policy, valid)
		}
	}
}
