package link

import (
	"bytes"
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzHello(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x0c{\"cell\":\"a\"}"))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		hello, err := read[Hello](bytes.NewReader(sent), 1024)
		if err != nil {
			return
		}
		var again bytes.Buffer
		g := NewWithT(t)
		g.Expect(write(&again, hello)).To(Succeed())
		g.Expect(read[Hello](&again, 1<<20)).To(HaveField("Cell", hello.Cell))
	})
}
