package semconv

import (
	"strings"

	"github.com/tidwall/gjson"
)

var laminar = dialect{
	name:          "laminar",
	title:         "Laminar",
	tested:        "`lmnr` 0.8.2",
	notes:         "An observed function is a step, or a workflow at the top. An agent of the OpenAI Agents SDK is known by its input.",
	kindKey:       "lmnr.span.type",
	kinds:         []kind{{"DEFAULT", opStep}},
	topIsWorkflow: true,
	own:           []rule{input("lmnr.span.input"), output("lmnr.span.output")},
	refine:        refineLaminar,
}

func refineLaminar(r *reading) {
	input := r.attr("lmnr.span.input")
	if r.operation == stepOperation && strings.HasPrefix(input, `{"name":`) &&
		gjson.Get(input, "name").Str == r.span.Name && gjson.Get(input, "output_type").Exists() {
		r.become(opAgent)
	}
	r.nameSubject(r.span.Name)
}
