package sshd

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// Account is what sessions start with.
type Account struct {
	Shell, Dir string
	Env        []string
}

// currentAccount returns this process's user and environment. The environment comes first and /etc/passwd
// second, since a pod may run as a user that its image does not know.
func currentAccount() Account {
	passwd, _ := os.ReadFile("/etc/passwd") // an image need not have one
	return accountOf(os.Getuid(), string(passwd), os.Environ())
}

func accountOf(uid int, passwd string, env []string) Account {
	var name, home, shell string
	for line := range strings.Lines(passwd) {
		if f := strings.Split(strings.TrimSpace(line), ":"); len(f) == 7 && f[2] == strconv.Itoa(uid) {
			name, home, shell = f[0], f[5], f[6]
			break
		}
	}
	account := Account{Shell: "/bin/sh", Env: slices.Clone(env)}
	for _, candidate := range []string{lookUp(env, "SHELL"), shell, "/bin/bash"} {
		path, err := exec.LookPath(candidate)
		if err == nil && !strings.HasSuffix(path, "/nologin") && !strings.HasSuffix(path, "/false") {
			account.Shell = path
			break
		}
	}
	account.Env = append(account.Env, "SHELL="+account.Shell)
	for _, v := range []struct{ key, value string }{{"HOME", home}, {"USER", name}, {"LOGNAME", name}} {
		if lookUp(env, v.key) == "" && v.value != "" {
			account.Env = append(account.Env, v.key+"="+v.value)
		}
	}
	// With no home to enter, sessions start in the container's working directory.
	home = lookUp(account.Env, "HOME")
	if _, err := os.Stat(home + "/."); err == nil && home != "" {
		account.Dir = home
	}
	return account
}

// lookUp returns a variable's last value, which is the one that a command gets.
func lookUp(env []string, key string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, key+"="); ok {
			return value
		}
	}
	return ""
}
