package history

import (
	"bufio"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"io"
)

// minFlushBytes is the column size from which separate Huffman codes save more than they cost.
const minFlushBytes = 256

var errBlock = &CorruptError{Reason: "a compressed block is truncated or invalid"}

// blockWriter writes blocks: DEFLATE streams of signed varints and length-prefixed strings. It reserves the memory that
// a blockReader will, and retains the first error.
type blockWriter struct {
	compressor *flate.Writer
	column     []byte
	block      bytes.Buffer
	budget     memoryBudget
	err        error
}

func newBlockWriter() *blockWriter {
	w := &blockWriter{}
	w.compressor, w.err = flate.NewWriter(&w.block, flate.DefaultCompression)
	return w
}

func (w *blockWriter) setError(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *blockWriter) writeInt(value int64) { w.column = binary.AppendVarint(w.column, value) }

// writeCount writes the length of a list whose decoded elements take size bytes each.
func (w *blockWriter) writeCount(count int, size int64) {
	w.setError(w.budget.reserve(int64(count), size))
	w.writeInt(int64(count))
}

func (w *blockWriter) writeString(text string) {
	w.writeCount(len(text), stringByteCost)
	w.column = append(w.column, text...)
}

// endColumn compresses the values written since the last call. It adds nothing to the decompressed stream.
func (w *blockWriter) endColumn() {
	_, err := w.compressor.Write(w.column)
	w.setError(err)
	if len(w.column) >= minFlushBytes {
		w.setError(w.compressor.Flush())
	}
	w.column = w.column[:0]
}

// endBlock returns the compressed block and starts another.
func (w *blockWriter) endBlock() []byte {
	w.endColumn()
	w.setError(w.compressor.Close())
	block := bytes.Clone(w.block.Bytes())
	w.block.Reset()
	w.compressor.Reset(&w.block)
	return block
}

// blockReader reads one block. After the first error, which it retains, every method returns a zero value.
type blockReader struct {
	stream *bufio.Reader
	budget memoryBudget
	err    error
}

func newBlockReader(block []byte) *blockReader {
	return &blockReader{stream: bufio.NewReader(flate.NewReader(bytes.NewReader(block)))}
}

func (r *blockReader) readInt() int64 {
	if r.err != nil {
		return 0
	}
	value, err := binary.ReadVarint(r.stream)
	if err != nil {
		r.err = errBlock
		return 0
	}
	return value
}

// readCount reads the length of a list, and reserves size bytes for each element before the caller allocates them.
func (r *blockReader) readCount(size int64) int {
	count := r.readInt()
	if r.err == nil {
		r.err = r.budget.reserve(count, size)
	}
	if r.err != nil {
		return 0
	}
	return int(count)
}

func (r *blockReader) readString() string {
	text := make([]byte, r.readCount(stringByteCost))
	if _, err := io.ReadFull(r.stream, text); err != nil {
		r.err = errBlock
		return ""
	}
	return string(text)
}

// readList reads the length of a list of metadata, and calls readElement for each element until an error occurs.
func (r *blockReader) readList(readElement func()) {
	for remaining := r.readCount(itemBytes); remaining > 0 && r.err == nil; remaining-- {
		readElement()
	}
}
