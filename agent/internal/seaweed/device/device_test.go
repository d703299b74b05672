package device

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A file stands in for a device, in all but being opened by one process at a time.
func newDevice(t *testing.T, offset int64, content string) Device {
	d := Device{Path: filepath.Join(t.TempDir(), "disk"), Store: "a"}
	file, err := os.Create(d.Path)
	must(t, err)
	_, err = file.WriteAt([]byte(content), offset)
	must(t, errors.Join(err, file.Truncate(minBytes+512), file.Close()))
	return d
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contentOf(t *testing.T, d Device) []byte {
	content, err := os.ReadFile(d.Path)
	must(t, err)
	return content
}

func holds(t *testing.T, d Device) bool {
	held, err := d.Holds()
	must(t, err)
	return held
}

func TestADeviceThatHoldsAnythingIsLeftAlone(t *testing.T) {
	formatted := newDevice(t, 0, "")
	must(t, formatted.Format(t.Context()))
	formatted.Store = "b"
	for name, d := range map[string]Device{
		"a first byte": newDevice(t, 0, "x"), "one in the middle": newDevice(t, 33<<20, "x"), "a last one": newDevice(t, minBytes+511, "x"),
		"another store": formatted,
	} {
		before := contentOf(t, d)
		err := d.Format(t.Context())
		if must(t, d.Erase(t.Context())); !errors.Is(err, ErrNotOurs) || holds(t, d) || !bytes.Equal(before, contentOf(t, d)) {
			t.Errorf("with %s, formatting gave %v, or the device has changed", name, err)
		}
	}
}

func TestFormattingAndErasingCanBeCutOff(t *testing.T) {
	d := newDevice(t, 0, "")
	blank := contentOf(t, d)
	cutOff := func() {
		o, err := d.open(exclusively)
		must(t, err)
		must(t, errors.Join(o.put(o.last, d.claim()), o.put(5<<20, []byte("half done")), o.Close()))
	}
	cutOff()
	if must(t, d.Format(t.Context())); !holds(t, d) {
		t.Fatal("it was not formatted")
	}
	if err := d.Format(t.Context()); !errors.Is(err, ErrNotOurs) {
		t.Errorf("formatting it again gave %v", err)
	}
	if cutOff(); holds(t, d) {
		t.Error("half erased, it counts as the store's")
	}
	if must(t, d.Erase(t.Context())); !bytes.Equal(blank, contentOf(t, d)) {
		t.Error("it is not blank again")
	}
}

func TestOnlyWholeFixedDisksAreFound(t *testing.T) {
	sys := t.TempDir()
	for name, properties := range map[string][3]string{
		"sda": {"0", "0", "9"}, "nvme0n1": {"0", "0", "9"}, "sdb": {"1", "0", "9"}, "sdc": {"0", "1", "9"}, "sdd": {"0", "0", "0"},
		"loop0": {"0", "0", "9"}, "dm-0": {"0", "0", "9"}, "rbd0": {"0", "0", "9"},
	} {
		must(t, os.MkdirAll(filepath.Join(sys, "block", name), 0o700))
		for i, property := range []string{"removable", "ro", "size"} {
			must(t, os.WriteFile(filepath.Join(sys, "block", name, property), []byte(properties[i]+"\n"), 0o600))
		}
	}
	overISCSI := filepath.Join(sys, "host3", "session1", "sde")
	must(t, os.CopyFS(overISCSI, os.DirFS(filepath.Join(sys, "block", "sda"))))
	must(t, os.Symlink(overISCSI, filepath.Join(sys, "block", "sde")))
	if got, err := Disks(sys); err != nil || !slices.Equal(got, []string{"/dev/nvme0n1", "/dev/sda"}) {
		t.Errorf("found %q, %v", got, err)
	}
}
