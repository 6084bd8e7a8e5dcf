package receiver

import (
	"strings"
	"testing"
)

func TestLangSmithRoutes(t *testing.T) {
	f := start(t, func(c *Config) { c.Token = "secret" })
	const key, run = "X-Api-Key: secret", `{"id":"a","run_type":"llm","start_time":1798885139,"session_name":"shop"}`
	for _, base := range []string{"", "/api/v1"} {
		f.send("GET "+base+"/info", nil, key).want(t, 200, `"size_limit_bytes":8388608`)
		f.post(base+"/runs", []byte(run), key).want(t, 200, `"accepted":1,`)
		f.post(base+"/runs/batch?service=other", []byte(`{"post":[`+run+`]}`), key).want(t, 200, `"accepted":1,`)
		f.send("PATCH "+base+"/runs/a", strings.NewReader(`{"end_time":1798885140}`), key).want(t, 200, `"accepted":1,`)
		if services, _ := f.take(); strings.Join(services, " ") != "shop other langsmith" {
			t.Errorf("the services are %q", services)
		}
		body := zstdWith()(sample(t, "producers/langsmith/langgraph-js.multipart"))
		f.post(base+"/runs/multipart", body, key, "Content-Encoding: zstd").want(t, 200, `"rejected":0`)
		f.post(base+"/runs", []byte(run), "X-Api-Key: other").want(t, 401, "receiver.token")
		f.post(base+"/runs/query", []byte(run), key).want(t, 405, "PATCH")
		f.wantRefused("unauthorized", "unsupported")
	}
}
