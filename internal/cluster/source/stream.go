package source

import (
	"bytes"
	"errors"
	"io"
)

// stream is text with lookahead. What it hands out is valid until it next reads on.
type stream struct {
	r io.Reader
	// buf is the text that is read but not taken, and line the number of its first line.
	buf  []byte
	line int
	// block is the memory of buf.
	block []byte
	// err is why fill failed: io.EOF, a limit or a fault of the reader.
	err  error
	read int64
	// skipped counts bytes passed over since the last chunk, so that endless blank text meets a limit too.
	skipped int
}

// fill makes buf longer, or reports false.
func (s *stream) fill() bool {
	switch {
	case s.err != nil:
	case len(s.buf)+s.skipped > maxObjectBytes:
		s.err = errObjectTooLarge
	case s.read > maxFileBytes:
		s.err = errFileTooLarge
	}
	if s.err != nil {
		return false
	}
	if size := min(2*len(s.buf)+int(min(s.read+16<<10, 256<<10)), maxObjectBytes+1); size > len(s.block) {
		s.block = make([]byte, size)
	}
	block := s.block
	kept := copy(block, s.buf)
	end := kept
	for end < len(block) && s.err == nil {
		var n int
		n, s.err = s.r.Read(block[end:])
		end += n
	}
	s.buf, s.read = block[:end], s.read+int64(end-kept)
	return end > kept
}

// failure is the error that ended the text early, if one did.
func (s *stream) failure() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}

func (s *stream) take(n int) []byte {
	text := s.buf[:n:n]
	s.buf = s.buf[n:]
	s.line += bytes.Count(text, []byte{'\n'})
	return text
}

func (s *stream) skip(n int) { s.skipped += len(s.take(n)) }

// nonSpace finds the first byte from an offset that is not white space. At the end of the text it returns -1.
func (s *stream) nonSpace(offset int) (at int, c byte) {
	for ; offset < len(s.buf) || s.fill(); offset++ {
		if c := s.buf[offset]; !isSpace(c) {
			return offset, c
		}
	}
	return -1, 0
}

// lineAt returns the text from an offset to the end of its line, or nothing at the end of the text.
func (s *stream) lineAt(offset int) []byte {
	for {
		if end := bytes.IndexByte(s.buf[offset:], '\n'); end >= 0 {
			return s.buf[offset : offset+end+1]
		}
		if !s.fill() {
			return s.buf[offset:]
		}
	}
}

func (s *stream) startsWith(prefix string) bool {
	for len(s.buf) <= len(prefix) && s.fill() {
	}
	return hasPrefix(s.buf, prefix)
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
