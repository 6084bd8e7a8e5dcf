package semconv

import "strings"

var langChain4j = dialect{
	name:   "langchain4j",
	title:  "LangChain4j, under Quarkus",
	tested: "1.14.1",
	notes:  "An AI service is an agent. An `exception` event means that it, or a tool, failed.",
	names:  []string{"langchain4j.aiservices.*", "langchain4j.tools.*"},
	kinds:  []kind{{"langchain4j.aiservices.*", opAgent}, {"langchain4j.tools.*", opTool}},
	refine: func(r *reading) {
		if parts := strings.SplitN(r.span.Name, ".", 3); len(parts) == 3 {
			r.nameSubject(parts[2])
		}
		if lastException(r.span) != nil {
			r.fail()
		}
	},
}
