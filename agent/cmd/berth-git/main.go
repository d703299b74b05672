// Command berth-git clones a repository into a home, before the workspace starts.
package main

import (
	"os"

	"github.com/berth-project/berth/agent/internal/gitclone"
)

func main() { os.Exit(gitclone.Main(os.Args[1:])) }
