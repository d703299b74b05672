package sshlaunch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const filePrefix = "berth-ssh-"

// program is the server for one architecture.
type program struct {
	architecture, path string
	// name is what its copies are called. It holds a hash, so that an upgraded agent brings its own.
	name string
	size int64
}

func findPrograms(dir string) ([]program, error) {
	if dir == "" {
		self, err := os.Executable()
		if err != nil {
			return nil, fmt.Errorf("finding the SSH server: %w", err)
		}
		dir = filepath.Dir(self)
	}
	var programs []program
	for _, architecture := range []string{"amd64", "arm64"} {
		p, err := readProgram(dir, architecture)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("reading the SSH server: %w", err)
		}
		programs = append(programs, p)
	}
	if len(programs) == 0 {
		return nil, fmt.Errorf("the agent's image has no SSH server: %s is missing", filepath.Join(dir, filePrefix+"ARCHITECTURE"))
	}
	return programs, nil
}

func readProgram(dir, architecture string) (program, error) {
	p := program{architecture: architecture, path: filepath.Join(dir, filePrefix+architecture)}
	file, err := os.Open(p.path)
	if err != nil {
		return p, err
	}
	defer file.Close()
	hash := sha256.New()
	p.size, err = io.Copy(hash, file)
	p.name = fmt.Sprintf("%s%.8x", filePrefix, hash.Sum(nil))
	return p, err
}

// programFor picks the server for what `uname -m` prints.
func programFor(programs []program, machine string) (program, error) {
	architecture := machine
	switch machine {
	case "x86_64":
		architecture = "amd64"
	case "aarch64":
		architecture = "arm64"
	}
	for _, p := range programs {
		if p.architecture == architecture {
			return p, nil
		}
	}
	return program{}, fmt.Errorf("the agent's image has none for the architecture %.20q", machine)
}
