package gitclone

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/e2e/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func backend(t *testing.T) http.Handler {
	handler, err := testbed.GitServer(t.Context(), t.TempDir())
	must(t, err)
	return handler
}

func serve(t *testing.T) (url string) {
	server := httptest.NewServer(backend(t))
	t.Cleanup(server.Close)
	return server.URL + "/project.git"
}

// holds checks the names in the home, and what the given files say.
func holds(t *testing.T, home, names string, files ...string) {
	t.Helper()
	entries, err := os.ReadDir(home)
	must(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if strings.Join(got, " ") != names {
		t.Errorf("the home has %q, want %q", got, names)
	}
	for i := 0; i < len(files); i += 2 {
		if text, err := os.ReadFile(filepath.Join(home, files[i])); strings.TrimSpace(string(text)) != files[i+1] {
			t.Errorf("%s says %q (%v), want %q", files[i], text, err, files[i+1])
		}
	}
}

func ends(t *testing.T, r Request, cloned bool, phrase string) {
	t.Helper()
	if got := Run(t.Context(), r); got.Cloned != cloned || !strings.Contains(got.Message, phrase) {
		t.Fatalf("the outcome is %+v, want cloned: %t and %q", got, cloned, phrase)
	}
}

func TestClonesABranchOrTagThatGitAccepts(t *testing.T) {
	url := serve(t)
	for ref, readme := range map[string]string{"": "two", "next": "three", "v1": "one"} {
		home := t.TempDir()
		ends(t, Request{URL: url, Ref: ref, Home: home}, true, `into "project"`)
		holds(t, home, ".berth-cloned project", "project/link", readme)
		check := exec.CommandContext(t.Context(), "sh", "-ec", "git fsck --no-dangling; git status --porcelain; ./run")
		check.Dir = filepath.Join(home, "project")
		if output, err := check.CombinedOutput(); err != nil || len(output) > 0 {
			t.Errorf("git finds fault with the clone of %q: %v: %s", ref, err, output)
		}
	}
}

func TestClonesOnlyOnce(t *testing.T) {
	r := Request{URL: serve(t), Home: t.TempDir(), Directory: "my $work"}
	ends(t, r, true, "")
	must(t, os.WriteFile(filepath.Join(r.Home, "my $work/README"), []byte("mine"), 0o600))
	must(t, os.Remove(filepath.Join(r.Home, recordFile))) // as after a crash
	ends(t, r, true, "")
	holds(t, r.Home, ".berth-cloned my $work", "my $work/README", "mine")
	must(t, os.RemoveAll(filepath.Join(r.Home, "my $work")))
	ends(t, r, true, "")
	holds(t, r.Home, ".berth-cloned")
}

func TestNeverOverwrites(t *testing.T) {
	url := serve(t)
	for name, occupy := range map[string]func(string) error{
		"a file":          func(at string) error { return os.WriteFile(at, nil, 0o600) },
		"a directory":     func(at string) error { return os.Mkdir(at, 0o700) },
		"a dangling link": func(at string) error { return os.Symlink("elsewhere", at) },
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			must(t, occupy(filepath.Join(home, "project")))
			ends(t, Request{URL: url, Home: home}, false, `already has "project"`)
			holds(t, home, "project")
		})
	}
}

func TestAFailureSaysWhyAndLeavesNothing(t *testing.T) {
	url := serve(t)
	for phrase, r := range map[string]Request{
		`no branch or tag "nope"`: {URL: url, Ref: "nope"},
		"no such repository":      {URL: url + "-typo"},
		"only http and https":     {URL: "file:///etc"},
		"not a name":              {URL: url, Directory: "../out"},
	} {
		r.Home = t.TempDir()
		ends(t, r, false, phrase)
		holds(t, r.Home, "")
	}
}

func TestAKilledCloneIsTriedAgainOnlyByTheNextPod(t *testing.T) {
	r := Request{URL: serve(t), Home: t.TempDir()}
	killed := func() {
		must(t, os.MkdirAll(filepath.Join(r.Home, stagingDir, "tree/half"), 0o700))
		must(t, os.WriteFile(filepath.Join(r.Home, stagingDir, attemptFile), []byte("first"), 0o600))
	}
	killed()
	r.Pod = "first"
	ends(t, r, false, "ran out of memory")
	holds(t, r.Home, "")
	killed()
	r.Pod = "second"
	ends(t, r, true, "")
	holds(t, r.Home, ".berth-cloned project", "project/README", "two")
}

func TestCredentialsAreUsedAndNotKept(t *testing.T) {
	repository := backend(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "t0ken" {
			http.Error(w, "<html>"+strings.Repeat("no ", 1000), http.StatusUnauthorized)
			return
		}
		repository.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	r := Request{URL: server.URL + "/project.git", Home: t.TempDir(), Credentials: t.TempDir()}
	ends(t, r, false, "certificate")
	must(t, os.WriteFile(filepath.Join(r.Credentials, "ca.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	ends(t, r, false, "spec.git.secretName")
	must(t, os.WriteFile(filepath.Join(r.Credentials, "password"), []byte("t0ken\n"), 0o600))
	ends(t, r, true, "")
	settings, err := os.ReadFile(filepath.Join(r.Home, "project/.git/config"))
	if must(t, err); strings.Contains(string(settings), "t0ken") {
		t.Errorf("the clone keeps the password:\n%s", settings)
	}
}

func TestMainReportsInTheFormOfTheStatus(t *testing.T) {
	result := filepath.Join(t.TempDir(), "result")
	if code := Main([]string{"--url", serve(t), "--home", t.TempDir(), "--result", result}); code != 0 {
		t.Fatalf("the exit code is %d", code)
	}
	written, err := os.ReadFile(result)
	must(t, err)
	var got member.GitStatus
	must(t, json.Unmarshal(written, &got))
	if diff := cmp.Diff(member.GitStatus{Cloned: true, Message: `The repository was cloned into "project"`}, got); diff != "" {
		t.Error(diff)
	}
}
