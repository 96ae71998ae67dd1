package source

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// file is one input.
type file struct {
	name string
	// inDirectory is true for a file that the user did not name, which may be something other than Kubernetes objects.
	inDirectory bool
}

var extensions = []string{".json", ".yaml", ".yml"}

func splitPaths(paths []string, stdin io.Reader, emit emitter) error {
	for _, path := range paths {
		if err := splitPath(path, stdin, emit); err != nil {
			return err
		}
	}
	return nil
}

func splitPath(path string, stdin io.Reader, emit emitter) error {
	if path == "-" {
		return splitFile(stdin, file{name: "stdin"}, emit)
	}
	if strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://") {
		return fmt.Errorf("%s: Berth does not download: pipe it in from curl, and give - as the file", path)
	}
	info, err := os.Stat(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", path, pathErr.Err)
	}
	if !info.IsDir() {
		return openAndSplit(file{name: path}, emit)
	}
	root, found := path+string(filepath.Separator), false // the separator makes it follow a link to a directory
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || strings.HasPrefix(entry.Name(), "."):
			return nil
		case !slices.Contains(extensions, filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))):
			return nil
		}
		found = true
		return openAndSplit(file{name: name, inDirectory: true}, emit)
	})
	if err == nil && !found {
		return fmt.Errorf("%s: no .yaml, .yml or .json file in this directory", path)
	}
	return err
}

func openAndSplit(f file, emit emitter) error {
	handle, err := os.Open(f.name)
	if err != nil {
		return err
	}
	defer handle.Close()
	if info, err := handle.Stat(); err == nil && info.Size() > maxFileBytes {
		return fmt.Errorf("%s: %w", f.name, errFileTooLarge)
	}
	return splitFile(handle, f, emit)
}

// splitFile undoes gzip and the text's encoding, and emits its chunks.
func splitFile(r io.Reader, f file, emit emitter) error {
	buffered := bufio.NewReaderSize(r, 64<<10)
	r = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		r = unzipped
	}
	s := &splitter{stream: stream{r: transform.NewReader(r, unicode.BOMOverride(transform.Nop)), line: 1}, file: f, emitter: emit}
	return s.split()
}
