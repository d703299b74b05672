package seaweed

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestTheLargestConfigSurvivesACommandLine(t *testing.T) {
	grant := Grant{Bucket: "data", Writers: slices.Repeat([]string{strings.Repeat("n", 63)}, 64)}
	want := Config{Role: RoleS3, Name: "$(HOME) $$", Gateway: Gateway{Grants: slices.Repeat([]Grant{grant}, 64)}}
	arguments := want.Arguments()
	if slices.ContainsFunc(arguments, func(a string) bool { return len(a) >= 128<<10 || strings.Contains(a, "$") }) {
		t.Error("an argument is too long for Linux, or would be expanded by the kubelet")
	}
	if got, err := ParseArguments(arguments); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it came back with the name %q and %d grants, %v", got.Name, len(got.Gateway.Grants), err)
	}
}
