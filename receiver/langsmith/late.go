package langsmith

import (
	"cmp"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// sentRun is what is remembered of a run that has left.
type sentRun struct {
	trace  span.TraceID
	failed bool
	// lacksTokens is true of a model call without any. model then has what prices them.
	lacksTokens bool
	model       span.Attrs
}

func (r *sentRun) facts(f *decode.Facts) {
	f.Bytes("trace", r.trace[:])
	f.Bool("failed", &r.failed)
	f.Bool("lacks", &r.lacksTokens)
	f.Attrs("model", &r.model)
}

func (r *sentRun) memo() *span.Memo { return decode.NewMemo(kindSent, span.WaitHold, r.facts) }

func remember(s *span.Span) *sentRun {
	r := &sentRun{trace: s.TraceID, failed: s.Status == span.StatusError}
	r.lacksTokens = s.Type == span.TypeLLM && s.Tokens.Reported == 0
	if r.lacksTokens {
		for _, key := range [...]string{"gen_ai.provider.name", "gen_ai.request.model"} {
			r.model.AddStr(key, s.Attrs.Str(key))
		}
	}
	return r
}

// amend puts a late record of the run below it, since a sent span never changes.
// It reports false for a repeat, which has neither a failure nor tokens that the run lacked.
func (r *sentRun) amend(late *span.Span) bool {
	addsFailure := !r.failed && late.Status == span.StatusError
	addsTokens := r.lacksTokens && late.Tokens.Reported != 0
	if !addsFailure && !addsTokens {
		return false
	}
	purpose := "failure"
	if addsTokens {
		purpose = "tokens"
		decode.Merge(late, &span.Span{Attrs: r.model})
	} else {
		late.Tokens = span.Tokens{}
	}
	late.Start = cmp.Or(late.Start, late.End)
	late.ID, late.Parent = decode.HashID(string(late.ID[:])+purpose), late.ID
	r.failed, r.lacksTokens = r.failed || addsFailure, r.lacksTokens && !addsTokens
	return true
}
