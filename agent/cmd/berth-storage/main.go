// Command berth-storage runs in the pods of a StorageCluster and its gateways, beside SeaweedFS.
package main

import (
	"os"

	"github.com/berth-project/berth/agent/internal/seaweed/launcher"
)

func main() { os.Exit(launcher.Main(os.Args[1:])) }
