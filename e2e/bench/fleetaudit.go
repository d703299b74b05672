package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/berth-project/berth/e2e/internal/stack"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    resources: [{group: coordination.k8s.io}]
  - level: Metadata
    users: ["system:serviceaccount:` + stack.Namespace + `:` + hubProgram + `"]
    verbs: [create, update, patch, delete, deletecollection]
`

// auditLog is an API server's record of the hub's writes, failed or not, leases aside. Unlike that
// server's metrics, it says which object each was for.
type auditLog struct {
	path   string
	offset int64
	// kept, unless it is nil, gathers all that next returns.
	kept []write
}

// write is an entry of the log.
type write struct {
	Verb     string `json:"verb"`
	Target   target `json:"objectRef"`
	Response struct {
		Code int `json:"code"`
	} `json:"responseStatus"`
}

type target struct {
	Resource    string `json:"resource"`
	Subresource string `json:"subresource"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
}

// prepare returns the flags that make an API server keep the log in the directory.
func (a *auditLog) prepare(dir string) (map[string]string, error) {
	a.path = filepath.Join(dir, "audit.log")
	policy := filepath.Join(dir, "audit-policy.yaml")
	flags := map[string]string{"audit-policy-file": policy, "audit-log-path": a.path, "audit-log-maxsize": "10000"}
	return flags, os.WriteFile(policy, []byte(auditPolicy), 0o600)
}

// next returns the writes since it was last called.
func (a *auditLog) next() (found []write, err error) {
	file, err := os.Open(a.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	_, seekErr := file.Seek(a.offset, io.SeekStart)
	text, err := io.ReadAll(file)
	if err := errors.Join(seekErr, err); err != nil {
		return nil, err
	}
	text = text[:bytes.LastIndexByte(text, '\n')+1] // the last line may be half written
	if a.offset += int64(len(text)); a.offset == 0 {
		return nil, errors.New("the audit log lacks even the writes of the hub's first start")
	}
	for line := range bytes.Lines(text) {
		var w write
		if err := json.Unmarshal(line, &w); err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		found = append(found, w)
	}
	if a.kept != nil {
		a.kept = append(a.kept, found...)
	}
	return found, nil
}

func tally(written []write) writes {
	counts := writes{}
	for _, w := range written {
		counts[request{w.Verb, path.Join(w.Target.Resource, w.Target.Subresource), fmt.Sprint(w.Response.Code)}]++
	}
	return counts
}
