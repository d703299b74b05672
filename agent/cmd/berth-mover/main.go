// Command berth-mover saves and restores a workspace's home. It is apart from berth-agent because it runs
// beside every Async workspace, where the size of Kubernetes' libraries would count.
package main

import (
	"os"

	"github.com/berth-project/berth/agent/internal/mover"
)

func main() { os.Exit(mover.Main(os.Args[1:])) }
