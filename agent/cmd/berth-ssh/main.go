// Command berth-ssh serves one SSH connection on its standard input and output, to whoever started it.
// The agent runs it in a workspace's container.
package main

import (
	"fmt"
	"os"

	"github.com/berth-project/berth/agent/internal/sshd"
)

func main() {
	if err := sshd.ServeStdio(); err != nil {
		fmt.Fprintln(os.Stderr, "berth-ssh:", err)
		os.Exit(1)
	}
}
