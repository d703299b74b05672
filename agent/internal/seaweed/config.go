// Package seaweed is what the agent and the launcher in a store's pods agree on: how a pod is told what to
// run, and how a running store is asked how it is. It imports nothing of Kubernetes, so the launcher stays small.
package seaweed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Role is what a pod runs.
type Role string

// The servers of a store.
const (
	RoleMaster Role = "Master"
	RoleVolume Role = "Volume"
	RoleFiler  Role = "Filer"
)

// The work on a store's disks.
const (
	// RoleGive offers a master's or the filer's state to RoleTake, on another node.
	RoleGive  Role = "Give"
	RoleTake  Role = "Take"
	RoleErase Role = "Erase"
)

// The gateways, which are named as their protocols are.
const (
	RoleS3       Role = "S3"
	RoleS3X      Role = "S3X"
	RoleSwift    Role = "Swift"
	RoleNFS      Role = "NFS"
	RoleISCSI    Role = "ISCSI"
	RoleSiteLink Role = "SiteLink"
)

// The ports of a store's servers. Each also takes gRPC at [RPCPort].
const (
	MasterPort = 9333
	VolumePort = 9340
	FilerPort  = 8888
	// SnapshotsPort is the filer's, for the hub's snapshot store.
	SnapshotsPort = 8334
)

// RPCPort is where SeaweedFS expects the gRPC port that goes with an HTTP one.
func RPCPort(port int) int { return port + 10000 }

// Where a pod has its inputs, below [Config.Inputs].
const (
	// StoreFiles and GatewayFiles are the Secrets from the hub.
	StoreFiles   = "store"
	GatewayFiles = "gateway"
	// LayoutFiles has, under each part's name, a line for each disk that has held its data.
	LayoutFiles = "layout"
	// RouteFiles has the agent's own way to the hub, as RouteProxy and RouteCAs.
	RouteFiles = "route"
	RouteProxy = "proxy"
	RouteCAs   = "ca.crt"
)

// ExitRefused is the launcher's exit code when only a person can help. It has written why as its last words.
const ExitRefused = 78

// Config is all that a launcher is told, apart from secrets.
type Config struct {
	Role Role `json:"role"`
	// Store names the StorageCluster, and Name the part or the gateway.
	Store string `json:"store"`
	Name  string `json:"name"`
	// Inputs and Scratch are directories.
	Inputs  string `json:"inputs"`
	Scratch string `json:"scratch"`

	// Bind and Port are where it listens. Others reach it at Host or, without one, at the address of Interface.
	Bind      string `json:"bind,omitempty"`
	Port      int    `json:"port,omitempty"`
	Host      string `json:"host,omitempty"`
	Interface string `json:"interface,omitempty"`
	// Masters and Filer are as HOST:PORT, and so is From, which RoleTake takes from.
	Masters []string `json:"masters,omitempty"`
	Filer   string   `json:"filer,omitempty"`
	From    string   `json:"from,omitempty"`

	Copies int `json:"copies,omitempty"`
	// VolumeMiB is the size of the files in which volume servers keep data.
	VolumeMiB int `json:"volumeMiB,omitempty"`
	// SnapshotsPort makes a filer serve the hub's snapshot store.
	SnapshotsPort int `json:"snapshotsPort,omitempty"`

	Disks      []Disk   `json:"disks,omitempty"`
	Devices    []string `json:"devices,omitempty"`
	AllDevices bool     `json:"allDevices,omitempty"`
	// Leaving makes a volume server move its data to the others.
	Leaving bool `json:"leaving,omitempty"`

	Gateway Gateway `json:"gateway,omitzero"`
}

// Disk is a directory of the store's own.
type Disk struct {
	// ID names it for people and in [LayoutFiles], and Path is where the pod has it.
	ID   string `json:"id"`
	Path string `json:"path"`
}

// DiskIDs names all of a server's disks, as [LayoutFiles] does.
func (c *Config) DiskIDs() []string {
	ids := slices.Clone(c.Devices)
	for _, disk := range c.Disks {
		ids = append(ids, disk.ID)
	}
	if c.AllDevices {
		ids = append(ids, FoundDevices)
	}
	return ids
}

// Gateway is what only gateways are told.
type Gateway struct {
	// Bucket is empty if all are served.
	Bucket string `json:"bucket,omitempty"`
	TLS    bool   `json:"tls,omitempty"`
	// Grants are for S3.
	Grants []Grant `json:"grants,omitempty"`
	// Clients and ReadOnly are for NFS.
	Clients  []string `json:"clients,omitempty"`
	ReadOnly bool     `json:"readOnly,omitempty"`
	// DiskBytes is for iSCSI.
	DiskBytes int64 `json:"diskBytes,omitempty"`
	Link      Link  `json:"link,omitzero"`
}

// Grant lists the namespaces that may use a bucket.
type Grant struct {
	Bucket  string   `json:"bucket"`
	Readers []string `json:"readers,omitempty"`
	Writers []string `json:"writers,omitempty"`
}

// Link says what a SiteLink copies, and how it reaches the other store.
type Link struct {
	Remote  string `json:"remote"`
	Send    bool   `json:"send,omitempty"`
	Receive bool   `json:"receive,omitempty"`
	// HTTP and RPC are the other filer's ports: as HOST:PORT or, with a HubName, as URLs of the hub's relay.
	HTTP string `json:"http"`
	RPC  string `json:"rpc"`
	// HubName is in the hub's certificate.
	HubName string `json:"hubName,omitempty"`
}

// SwiftAuthPath is where a Swift gateway gives out tokens.
const SwiftAuthPath = "/auth/v1.0"

// ISCSITarget returns the name of a gateway's target, whose disk is LUN 1.
func ISCSITarget(gateway string) string { return "iqn.2026-01.dev.berth:" + gateway }

// argumentBytes is well under the 128 KiB that Linux allows one argument.
const argumentBytes = 64 << 10

// Arguments returns the launcher's command line for the Config, which [ParseArguments] reads.
func (c *Config) Arguments() []string {
	encoded, _ := json.Marshal(c) //nolint:errchkjson // It has only strings and numbers.
	// The kubelet would expand $(NAME).
	encoded = bytes.ReplaceAll(encoded, []byte("$"), []byte(`\u0024`))
	var arguments []string
	for piece := range slices.Chunk(encoded, argumentBytes) {
		arguments = append(arguments, string(piece))
	}
	return arguments
}

// ParseArguments reads what [Config.Arguments] returned.
func ParseArguments(arguments []string) (c Config, err error) {
	if err := json.Unmarshal([]byte(strings.Join(arguments, "")), &c); err != nil {
		return c, fmt.Errorf("reading the configuration: %w", err)
	}
	return c, nil
}

// FoundDevices is the id of all the disks that a server with AllDevices finds.
const FoundDevices = "all-devices"
