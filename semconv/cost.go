package semconv

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"tracefixd/semconv/price"
	"tracefixd/span"
)

// readCost adds to the span's Tokens the cost that it reports. It must follow moveTokens.
func (r *reading) readCost() {
	s, tokens := r.span, &r.span.Tokens
	if r.isSecondPass() {
		usd, ok := amountIn(s.Attrs.Get(span.KeyCost))
		if ok && tokens.CostSource.UnmarshalText([]byte(r.attr(span.KeyCostSource))) == nil {
			tokens.Set(span.Cost, span.CostOf(usd))
		}
		return
	}
	if !r.isAI() {
		return
	}
	// Producers report 0 for a model whose price they do not know.
	if usd := r.reportedUSD(); usd > 0 {
		if tokens.Reported == 0 {
			tokens.Role = span.RoleWrapper // as a source, it would keep the spans above from counting their tokens
		}
		tokens.Set(span.Cost, span.CostOf(usd))
	} else if tokens.Has(span.Input) && r.isModelCall() && r.isCachedReply() {
		tokens.Set(span.Cost, 0)
	}
}

// isCachedReply reports whether LiteLLM or LangChain has answered from its own cache, with the usage of the call that filled it.
func (r *reading) isCachedReply() bool {
	for i := range r.span.Attrs {
		switch a := &r.span.Attrs[i]; a.Key {
		case "litellm.cache_hit":
			return strings.EqualFold(a.Text(), "true")
		case "langsmith.usage_metadata", "langsmith.metadata.usage_metadata":
			if parseObject(a.Str).Get("total_cost").Raw == "0" {
				return true
			}
		case "output.value":
			const usage = "generations.0.0.message.kwargs.usage_metadata.total_cost"
			if strings.Contains(a.Str, `"total_cost"`) && gjson.Get(a.Str, usage).Raw == "0" {
				return true
			}
		}
	}
	return false
}

func (r *reading) reportedUSD() float64 {
	var total, input, output float64
	for i := range r.span.Attrs {
		a := &r.span.Attrs[i]
		var to *float64
		switch a.Key {
		case "gen_ai.usage.cost", "gen_ai.usage.total_cost", "gen_ai.cost.total_cost", "gen_ai.cost.total_tokens",
			"llm.cost.total", "operation.cost", "cost_usd", "langfuse.observation.cost_details", "mlflow.llm.cost":
			to = &total
		case "gen_ai.usage.input_cost", "gen_ai.cost.input_cost", "llm.cost.prompt":
			to = &input
		case "gen_ai.usage.output_cost", "gen_ai.cost.output_cost", "llm.cost.completion":
			to = &output
		default:
			continue
		}
		if usd, ok := amountIn(&a.Value); ok && !r.config.Drop.Match(a.Key) {
			*to = cmp.Or(*to, usd)
		}
	}
	if total+input+output == 0 && r.signs&(signCost|signUsageObject) != 0 && r.isModelCall() {
		return r.hintedUSD()
	}
	return cmp.Or(total, input+output)
}

// hintedUSD is only for a model call: elsewhere a cost may be that of what the application sells.
func (r *reading) hintedUSD() (usd float64) {
	for _, h := range r.hinted {
		a := &r.span.Attrs[h.position]
		var value span.Value
		switch h.sign {
		case signCost:
			value = a.Value
		case signUsageObject:
			value = scalar(objectIn(a).Get("cost")) // OpenRouter's
		default:
			continue
		}
		amount, ok := amountIn(&value)
		if ok && !r.config.Drop.Match(a.Key) {
			usd = cmp.Or(usd, amount)
		}
	}
	return usd
}

// amountIn reads a number, or a JSON object that has a total or its parts. v may be nil.
func amountIn(v *span.Value) (usd float64, ok bool) {
	switch {
	case v == nil:
		return 0, false
	case v.Kind == span.DoubleValue:
		usd = v.Double()
	case v.Kind == span.IntValue:
		usd = float64(v.Int())
	case len(v.Str) > 0 && v.Str[0] == '{':
		parts := gjson.Parse(v.Str)
		parts.ForEach(func(_, part gjson.Result) bool {
			usd += part.Num
			return true
		})
		usd = cmp.Or(parts.Get("total").Num, parts.Get("total_cost").Num, usd)
	default:
		usd, _ = strconv.ParseFloat(v.Str, 64)
	}
	return usd, usd >= 0 && !math.IsInf(usd, 0)
}

// price gives s the cost of its tokens, unless it has one or its model has no price.
func (m *Mapper) price(s *span.Span, call *price.Call) {
	tokens := &s.Tokens
	if tokens.Has(span.Cost) || !tokens.Has(span.Input) && !tokens.Has(span.Output) {
		return
	}
	call.Usage, call.IsSeveral = &tokens.Usage, s.Type != span.TypeLLM
	call.Unix = int64(s.Start / uint64(time.Second))
	cost, ok := m.prices.Cost(call)
	if !ok {
		return
	}
	tokens.Set(span.Cost, span.CostOf(cost.Input+cost.Output))
	tokens.OutputCost, tokens.CostSource = span.CostOf(cost.Output), span.CostFromTable
	if cost.IsConfigured {
		tokens.CostSource = span.CostConfigured
	}
}
