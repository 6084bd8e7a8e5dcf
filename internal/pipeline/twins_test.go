package pipeline_test

import (
	"testing"
	"time"

	"tracefixd/span"
)

const (
	byClient  = " scope=com.anthropic.sdk.python"
	keyOutput = span.UsagePrefix + "output_tokens"
)

func TestOneSpanOfACallStaysAModelCall(t *testing.T) {
	const agent, call = "1 invoke_agent", "2<1 chat model=m in=5 gen_ai.response.id=r at=1-8"
	const client = " chat model=m in=5 out=3 gen_ai.response.id=r at=2-7" + byClient
	for name, c := range map[string]struct {
		spans []string
		want  string
	}{
		"a client beside it":               {[]string{agent, call + " out=3", "3<1" + client}, "2:3,35,- 3:-,-,step"},
		"a client beside it counts less":   {[]string{agent, call + " out=4", "3<1" + client}, "2:3,35,- 3:-,-,step"},
		"a client inside it counts less":   {[]string{agent, call + " out=4", "3<2" + client}, "2:3,35,- 3:-,-,step"},
		"a client beside it counts more":   {[]string{agent, call + " out=1", "3<1" + client}, "2:1,15,- 3:2,20,-"},
		"a client alone":                   {[]string{agent, "3<1" + client}, "3:3,35,-"},
		"a client with another response":   {[]string{agent, call + " out=3", "3<1" + client + " gen_ai.response.id=s"}, "2:3,35,- 3:3,35,-"},
		"a log of its usage":               {[]string{agent, call + " out=3", "3<1 /log model=m gen_ai.provider.name=p in=5 out=3 at=8-8"}, "2:3,35,- 3:-,-,step"},
		"a log that is its only record":    {[]string{agent, "3<1 /log model=m gen_ai.provider.name=p in=5 out=3 at=8-8"}, "3:3,35,-"},
		"a sum in MLflow that has another": {[]string{`1 /run mlflow.spanType=AGENT mlflow.chat.tokenUsage={"input_tokens":9,"output_tokens":7}`, call + " out=3"}, "1:4,-,- 2:3,35,-"},
	} {
		t.Run(name, func(t *testing.T) {
			config := configured(t, dollarAToken)
			sent := inMemory(t, config).post("otlp", written(1, c.spans...)).sent
			equal(t, "output, cost and type", sent.values(keyOutput, span.KeyCost, span.KeyType), c.want)
			wantTotalsAndContext(t, "totals", sent)
			wantUnchangedByASecondPass(t, config, sent)
		})
	}
}

func TestAClientsOwnTraceOfAFrameworksCallCountsNothing(t *testing.T) {
	framework := written(1, "1 invoke_agent", "2<1 chat model=m in=5 out=3 at=1-8")
	for client, want := range map[string]string{
		"in=5 out=3 at=2-7" + byClient: "2:3,- 3:-,step",
		"in=5 out=4 at=2-7" + byClient: "2:3,- 3:4,-",
		"in=5 out=3 at=8-9" + byClient: "2:3,- 3:3,-",
		"in=5 out=3 at=2-7 scope=b":    "2:3,- 3:3,-",
	} {
		own := written(2, "3 chat model=m "+client)
		together := inMemory(t, configured(t, "")).post("otlp", append(own[:len(own):len(own)], framework...)).sent
		equal(t, client+", in one request", together.values(keyOutput, span.KeyType), want)
		apart := onDisk(t, "").settling().post("otlp", own, framework).wait(time.Second).sent
		equal(t, client+", a request each", apart.values(keyOutput, span.KeyType), want)
	}
}
