package chunk

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"tracefixd/receiver"
	"tracefixd/receiver/decode"
)

const maxValue = 3 << 20

// readChunks decodes a file chunk by chunk.
func readChunks(file []byte, format *decode.Format) (got tally, chunks [][]byte, err error) {
	err = Split(iotest.HalfReader(bytes.NewReader(file)), format, maxValue, func(c Chunk) error {
		chunk := c.Body
		chunks = append(chunks, bytes.Clone(chunk))
		return receiver.Explain(format.Decode(chunk, receiver.DefaultConfig().Options(), &got), chunk)
	})
	return got, chunks, err
}

func TestChunksOfEveryLayout(t *testing.T) {
	const records = 6000
	line := strings.Replace(string(jsonBody(1)), "nnn", `}]\"\\,{[\n`, 1)
	pretty := strings.NewReplacer(`:[{"`, ":[\r\n{\r\n\"", `,"`, ",\r\n  \"").Replace(line)
	lines := strings.Repeat(line+"\n", records)
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(lines)
	proto := bytes.Repeat(protoBody(1), 2*records)
	check := func(name string, format *decode.Format, file string, accepted, rejected int) {
		t.Helper()
		got, chunks, err := readChunks([]byte(file), format)
		if err != nil || got.Accepted != accepted || got.Rejected != rejected || len(chunks) < 2 {
			t.Errorf("%s: %d spans, %d rejected, %d chunks, error %v", name, got.Accepted, got.Rejected, len(chunks), err)
		}
		for _, chunk := range chunks {
			if len(chunk) > chunkSize*5/4 {
				t.Errorf("%s: a chunk has %d bytes", name, len(chunk))
			}
		}
	}
	for name, file := range map[string]string{
		"lines":         lines,
		"BOM and CRLF":  "\uFEFF" + strings.Repeat(line+"\r\n\r\n", records),
		"UTF-16":        utf16,
		"gzip":          string(gzipped([]byte(lines))),
		"zstd":          string(zstdOf([]byte(lines))),
		"framed zstd":   strings.Repeat(framed(zstdOf([]byte(line))), records),
		"in a row":      strings.Repeat(line, records),
		"pretty":        strings.Repeat(pretty+"\n", records),
		"array":         "[" + strings.Repeat(line+",", records-1) + line + "]",
		"array of rows": "[\n" + strings.Repeat(line+",\n", records-1) + line + "\n]\n",
		"pretty array":  " [ " + strings.Repeat(pretty+"\n, ", records-1) + pretty + "]",
		"arrays":        strings.Repeat("["+line+","+line+"]\n", records/2),
	} {
		check(name, otlpJSON, file, records, 0)
	}
	for _, broken := range []string{`{"a":"cut`, `{"a":"cut\`, `{"a":[{"b":1},`, `{"a":`, `b"}]}]}`, `[INFO] started`, `[2027 oops`} {
		check(broken, otlpJSON, broken+"\n"+lines+broken+"\n"+lines+broken, 2*records, 3)
	}
	wrapped := regexp.MustCompile(`.{76}`).ReplaceAllString(base64.StdEncoding.EncodeToString(proto), "$0\r\n")
	for name, file := range map[string]string{
		"protobuf":       string(proto),
		"gzip":           string(gzipped(proto)),
		"base64 lines":   "\uFEFF\n" + strings.Repeat(base64.StdEncoding.EncodeToString(protoBody(2))+"\n", records),
		"framed":         strings.Repeat(framed(protoBody(2)), records),
		"framed zstd":    strings.Repeat(framed(zstdOf(protoBody(2))), records),
		"zstd of frames": string(zstdOf([]byte(strings.Repeat(framed(protoBody(2)), records)))),
		"base64 in one":  base64.StdEncoding.EncodeToString(proto),
		"base64 wrapped": wrapped,
	} {
		check(name, otlpProto, file, 2*records, 0)
	}
}

func TestChunksKnowTheirFirstLine(t *testing.T) {
	var file strings.Builder
	for line := 1; file.Len() < 3*chunkSize; line++ {
		fmt.Fprintf(&file, "{\"line\":%d}\n", line)
	}
	var joined []byte
	err := Split(strings.NewReader(file.String()), otlpJSON, 100, func(c Chunk) error {
		chunk, firstLine := c.Body, c.FirstLine
		if joined = append(joined, chunk...); !bytes.HasPrefix(chunk, fmt.Appendf(nil, `{"line":%d}`, firstLine)) {
			t.Errorf("line %d is %.20s", firstLine, chunk)
		}
		return nil
	})
	if err != nil || string(joined) != file.String() {
		t.Errorf("the chunks do not add up to the file; error %v", err)
	}
}

func TestChunksErrors(t *testing.T) {
	check := func(file []byte, format *decode.Format, want string) {
		t.Helper()
		if _, _, err := readChunks(file, format); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	one := jsonBody(1)
	packed := gzipped(one)
	check(nil, otlpJSON, "empty")
	check(jsonBody(12_000), otlpJSON, "receiver.max_request_size (3MiB)")
	check(protoBody(12_000), otlpProto, "receiver.max_request_size (3MiB)")
	check(append([]byte("["), one...), otlpJSON, "not valid JSON")
	check(packed[:len(packed)-4], otlpJSON, "cut short")
	check([]byte(framed(protoBody(2))[:400]), otlpProto, "cut short")
	check(zstdOf(one)[:50], otlpJSON, "cut short")
	check(protoBody(2)[:400], otlpProto, "not a well-formed")
	check(one, otlpProto, "--format otlp")
	check(protoBody(1), otlpJSON, "--format otlp-proto")
	check([]byte(strings.Repeat("CgA=\n", 500)+"what?\n"), otlpProto, "base64")

	stop := errors.New("stop")
	if err := Split(bytes.NewReader(one), otlpJSON, maxValue, func(Chunk) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("got %v", err)
	}
}

func TestChunksOfRealProtobufCaptures(t *testing.T) {
	for _, name := range []string{"langsmith", "openllmetry-openai", "openllmetry-anthropic"} {
		fromProto, _, protoErr := readChunks(sample(t, "frameworks/"+name+"/traces.otlp.pb.b64"), otlpProto)
		fromJSON, _, jsonErr := readChunks(sample(t, "frameworks/"+name+"/traces.otlp.jsonl"), otlpJSON)
		if protoErr != nil || jsonErr != nil || fromProto.Accepted == 0 || fromProto.Accepted != fromJSON.Accepted {
			t.Errorf("%s: %d spans (%v), and %d in JSON (%v)", name, fromProto.Accepted, protoErr, fromJSON.Accepted, jsonErr)
		}
	}
}
