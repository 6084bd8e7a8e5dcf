package receiver

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"tracefixd/setting"
)

func through[W io.WriteCloser](newWriter func(io.Writer) W) func([]byte) []byte {
	return func(data []byte) []byte {
		var out bytes.Buffer
		w := newWriter(&out)
		_, _ = w.Write(data)
		_ = w.Close()
		return out.Bytes()
	}
}

func zstdWith(options ...zstd.EOption) func([]byte) []byte {
	return through(func(w io.Writer) *zstd.Encoder {
		z, _ := zstd.NewWriter(w, options...)
		return z
	})
}

type packer struct {
	name string
	pack func([]byte) []byte
}

var packers = []packer{
	{"gzip", gzipped},
	{"deflate", through(zlib.NewWriter)},
	{"zlib", through(zlib.NewWriter)},
	{"zstd", zstdWith()},
	{"lz4", through(lz4.NewWriter)},
	{"snappy", func(data []byte) []byte { return snappy.Encode(nil, data) }},
	{"snappy", through(snappy.NewBufferedWriter)},
	{"x-snappy-framed", through(snappy.NewBufferedWriter)},
}

func (p packer) Type() string { return p.name }

func (p packer) Do(w io.Writer, data []byte) error {
	_, err := w.Write(p.pack(data))
	return err
}

func compressingAs(name string, pack func([]byte) []byte) grpc.DialOption {
	return grpc.WithCompressor(packer{name, pack}) //nolint:staticcheck // the other way needs a global registration
}

func TestEveryCompressionOverBothTransports(t *testing.T) {
	const limit = 300_000
	f := start(t, func(c *Config) { c.MaxRequestSize, c.MaxInFlight = limit, limit })
	noise := make([]byte, limit*9/10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, p := range packers {
		header, conn := "Content-Encoding: "+strings.ToUpper(p.name), f.dial(compressingAs(p.name, p.pack))
		for _, body := range [][]byte{[]byte("x"), noise, make([]byte, limit)} {
			f.setIngest(func(got []byte) error {
				if !bytes.Equal(got, body) {
					t.Errorf("%s: %d bytes became %d others", p.name, len(body), len(got))
				}
				return nil
			})
			f.post("/v1/traces", p.pack(body), asProto, header).want(t, 200, "")
			f.send("POST /v1/traces", chunked(p.pack(body)), asProto, header).want(t, 200, "")
			wantCode(t, call(t.Context(), conn, exportCall, body), codes.OK, "")
		}
		f.post("/v1/traces", p.pack(make([]byte, limit+1)), asProto, header).want(t, 413, "receiver.max_request_size")
		wantCode(t, call(t.Context(), conn, exportCall, make([]byte, limit+1)), codes.ResourceExhausted, "receiver.max_request_size")
		f.post("/v1/traces", jsonBody(1, 0), asJSON, header).want(t, 400, "declared to be "+p.name)
		f.post("/v1/traces", p.pack(noise)[:len(noise)/2], asJSON, header).want(t, 400, "damaged")
		f.wantRefused("too_large", "too_large", "malformed", "malformed")
	}
}

func TestAnnouncedSizesAreNotTrusted(t *testing.T) {
	f := start(t, nil)
	wide := zstdWith(zstd.WithWindowSize(int(16 * setting.MiB)))(protoBody(2000, 0))
	f.post("/v1/traces", wide, asJSON, "Content-Encoding: zstd").want(t, 400, "window is over 8MiB")
	f.post("/v1/traces", []byte("\xFF\xFF\xFF\xFF\x07x"), asJSON, "Content-Encoding: snappy").want(t, 413, "receiver.max_request_size")
	f.post("/v1/traces", []byte("\x80\x80\x80\x08x"), asJSON, "Content-Encoding: snappy").want(t, 400, "damaged")
}

func TestRefusalsAreLoggedWithTheirPath(t *testing.T) {
	f := start(t, nil)
	for range 20 {
		f.post("/common", nil)
	}
	f.take()
	wantCode(t, call(t.Context(), f.dial(compressingAs("br", gzipped)), exportCall, protoBody(1, 0)), codes.Unimplemented, "br")
	wantCode(t, call(t.Context(), f.dial(compressingAs("zstd", zstdWith())), "/other/Call", protoBody(1, 0)), codes.Unimplemented, "only calls")
	f.post("/rare?key=CANARY", nil)
	f.wantRefused("unsupported", "unsupported", "unsupported")
	f.mu.Lock()
	defer f.mu.Unlock()
	for path, want := range map[string]int{"/common": 10, exportCall: 1, "/other/Call": 1, "/rare": 1} {
		if got := strings.Count(f.logged.String(), `"path":"`+path+`"`); got != want {
			t.Errorf("%s was logged %d times, want %d", path, got, want)
		}
	}
}
