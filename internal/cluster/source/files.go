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

	"github.com/berth/berth/internal/cluster/inventory"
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
		case err != nil && name == root:
			return err
		case err != nil:
			return emit(faultChunk(file{name: name}, err, nil))
		case entry.IsDir() && name != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || strings.HasPrefix(entry.Name(), "."):
			return nil
		case !slices.Contains(extensions, filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))):
			return nil
		}
		found = true
		f := file{name: name, inDirectory: true}
		if err := openAndSplit(f, emit); err != nil {
			return emit(faultChunk(f, err, nil))
		}
		return nil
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
	err := s.split()
	if readErr := s.failure(); err == nil || !f.inDirectory || readErr != nil && !errors.Is(readErr, errObjectTooLarge) {
		return err
	}
	return emit(faultChunk(f, err, append(s.head, s.buf[:min(len(s.buf), sampleBytes)]...)))
}

// sampleBytes is how much of a broken file is looked at, at its start and at its fault.
const sampleBytes = 4 << 10

// faultChunk leaves it to the decoder whether a fault in a directory ends the reading. It closes any list that is open.
func faultChunk(f file, err error, sample []byte) chunk {
	return chunk{origin: inventory.Origin{File: f.name}, inDirectory: true, role: listShell, fault: err, text: sample}
}
