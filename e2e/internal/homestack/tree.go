package homestack

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Describe maps each path in a tree to all that a move must keep of it.
func Describe(root string) (map[string]string, error) {
	tree := map[string]string{}
	return tree, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		text := fmt.Sprint(info.Mode(), " ", info.ModTime().UnixNano())
		switch stat, _ := info.Sys().(*syscall.Stat_t); {
		case info.Mode().IsRegular():
			var sum []byte
			sum, err = hash(path)
			text += fmt.Sprintf(" %d links, %d bytes, %.8x", stat.Nlink, info.Size(), sum)
		case info.Mode()&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(path)
			text += " to " + target
		}
		tree[path[len(root)+1:]] = text
		return err
	})
}

func hash(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return sum.Sum(nil), err
}
