package source

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

type mode int

const (
	asDump mode = iota
	asManifests
)

// batch is a run of chunks that is worth a hand-over to a worker.
type batch struct {
	chunks []chunk
	// text is the memory of the chunks' text. Reusing it keeps a dump's bulk from the garbage collector.
	text    []byte
	results []result
	done    chan struct{}
}

const batchBytes = 64 << 10

var spentBatches = sync.Pool{New: func() any { return new(batch) }}

func newBatch() *batch {
	b := spentBatches.Get().(*batch)
	clear(b.chunks)
	clear(b.results)
	*b = batch{chunks: b.chunks[:0], text: b.text[:0], results: b.results[:0], done: make(chan struct{})}
	return b
}

// load decodes all that split emits, on every core.
func load(m mode, namespace string, split func(emitter) error) (*collector, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	workers := min(runtime.GOMAXPROCS(0), 8) // one splitter feeds no more
	work, inOrder := make(chan *batch, 4*workers), make(chan *batch, 4*workers)
	var aliasBytes atomic.Int64
	for range workers {
		go func() {
			d := newDecoder(m, namespace, &aliasBytes)
			for b := range work {
				for i := 0; i < len(b.chunks) && ctx.Err() == nil; i++ {
					b.results = append(b.results, d.decodeChunk(&b.chunks[i]))
				}
				close(b.done)
			}
		}()
	}

	var splitErr error
	go func() {
		defer close(inOrder)
		defer close(work)
		splitErr = inBatches(split, func(b *batch) error {
			select {
			case inOrder <- b:
				work <- b
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()

	c := newCollector(newDecoder(m, namespace, &aliasBytes))
	for b := range inOrder {
		<-b.done
		for i := range b.results {
			if err := c.collect(&b.chunks[i], &b.results[i]); err != nil {
				return nil, err
			}
		}
		spentBatches.Put(b)
	}
	if splitErr == nil && len(c.objects) == 0 {
		return c, c.firstLoss // there is nothing to answer from
	}
	return c, splitErr
}

func inBatches(split func(emitter) error, send func(*batch) error) error {
	next := newBatch()
	err := split(func(c chunk) error {
		start := len(next.text)
		next.text = append(append(next.text, c.prelude...), c.text...)
		if c.text = next.text[start+len(c.prelude):]; c.prelude != nil {
			c.prelude = next.text[start : start+len(c.prelude)]
		}
		if next.chunks = append(next.chunks, c); len(next.text) < batchBytes {
			return nil
		}
		full := next
		next = newBatch()
		return send(full)
	})
	// Even after an error: a fault in these chunks comes earlier in the file.
	if sendErr := send(next); err == nil {
		return sendErr
	}
	return err
}
