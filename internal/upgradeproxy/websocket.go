package upgradeproxy

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/remotecommand"
)

// Of RFC 6455.
const (
	finalBit, opcodeBits, lengthBits = 0x80, 0x0f, 0x7f
	opText, opBinary, opClose        = 1, 2, 8
	length16, length64               = 126, 127
	normalClosure                    = 1000
)

// webSocket follows the channel protocols, in which each message begins with the number of its channel. A proxy that
// is killed needs no help here: its client sees that no close frame came.
type webSocket struct {
	base64 bool
	// statusSent is true once the client has a status, and fragmented while a message is incomplete.
	statusSent, fragmented bool
}

// webSocketHeader returns the size of a server's header, which has no mask.
func webSocketHeader(frame []byte) int {
	switch frame[1] & lengthBits {
	case length16:
		return 4
	case length64:
		return 10
	}
	return 2
}

func webSocketSize(r *bufio.Reader) (int64, error) {
	header, err := r.Peek(2)
	if err == nil {
		header, err = r.Peek(webSocketHeader(header))
	}
	if err != nil {
		return 0, err
	}
	length := uint64(header[1] & lengthBits)
	switch length {
	case length16:
		length = uint64(binary.BigEndian.Uint16(header[2:]))
	case length64:
		length = binary.BigEndian.Uint64(header[2:])
	}
	if length > math.MaxInt64/2 {
		return 0, errors.New("a WebSocket frame has an impossible length")
	}
	return int64(len(header)) + int64(length), nil
}

func (w *webSocket) errorChannel() byte {
	if w.base64 {
		return '0' + remotecommand.StreamErr
	}
	return remotecommand.StreamErr
}

func (w *webSocket) observe(frame []byte) (after []byte, closes bool) {
	opcode, payload := frame[0]&opcodeBits, frame[webSocketHeader(frame):]
	if opcode < opClose {
		w.fragmented = frame[0]&finalBit == 0
	}
	if (opcode == opText || opcode == opBinary) && len(payload) > 0 && payload[0] == w.errorChannel() {
		// An empty message only confirms that the connection is open.
		w.statusSent = w.statusSent || len(payload) > 1 || w.fragmented
	}
	return nil, opcode == opClose
}

func (w *webSocket) fail(status []byte) []byte {
	if w.statusSent || w.fragmented {
		return nil
	}
	w.statusSent = true
	opcode := byte(opBinary)
	if w.base64 {
		opcode, status = opText, base64.StdEncoding.AppendEncode(nil, status)
	}
	// With any other code, client-go would report the code in place of the status.
	return slices.Concat(
		webSocketFrame(opcode, slices.Concat([]byte{w.errorChannel()}, status)),
		webSocketFrame(opClose, binary.BigEndian.AppendUint16(nil, normalClosure)),
	)
}

func webSocketFrame(opcode byte, payload []byte) []byte {
	if len(payload) < length16 {
		return append([]byte{finalBit | opcode, byte(len(payload))}, payload...)
	}
	return append(binary.BigEndian.AppendUint16([]byte{finalBit | opcode, length16}, uint16(len(payload))), payload...)
}
