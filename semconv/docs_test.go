package semconv

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"tracefixd/semconv/content"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/dialects.md")

const generatedMark = "<!-- The rest is generated: go test ./semconv -update -->\n"

func TestDocumentedTablesAreCurrent(t *testing.T) {
	const path = "../docs/dialects.md"
	page := string(readFile(t, path))
	prose, _, _ := strings.Cut(page, generatedMark)
	want := prose + generatedMark + generatedTables()
	switch {
	case page == want:
	case *update:
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Error("docs/dialects.md is stale; run: go test ./semconv -update")
	}
}

func generatedTables() string {
	var page strings.Builder
	page.WriteString("\n## Dialects\n\n| Dialect | `tracefix.dialect` | Tested with | Recognised by |\n|---|---|---|---|\n")
	for _, d := range slices.Backward(dialects[idGenAI:]) {
		fmt.Fprintf(&page, "| %s | `%s` | %s | %s |\n", d.title, d.name, cmp.Or(d.tested, "from documentation only"), recognition(d))
	}
	spellingTable(&page, "Providers", providerSpellings)
	spellingTable(&page, "Finish reasons", content.FinishSpellings)
	for _, d := range slices.Backward(dialects) {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", d.title, d.notes)
		if len(d.kinds) > 0 {
			fmt.Fprintf(&page, "\n| %s | Operation |\n|---|---|\n", cmp.Or(code(d.kindKey), "Span name"))
		}
		for _, k := range d.kinds {
			fmt.Fprintf(&page, "| `%s` | %s |\n", k.word, strings.Replace(code(k.operation), code(opStep), "none; a step", 1))
		}
		page.WriteString("\n| Keys | Become | Only on its own spans |\n|---|---|---|\n")
		for i, r := range slices.Concat(d.shared, d.own) {
			if r.action != actPass {
				fmt.Fprintf(&page, "| %s | %s |%s|\n", code(r.keys...), effect(r), map[bool]string{true: " yes ", false: " "}[i >= len(d.shared)])
			}
		}
	}
	return page.String()
}

func code(texts ...string) string {
	if len(texts) == 0 || texts[0] == "" {
		return ""
	}
	return "`" + strings.Join(texts, "`, `") + "`"
}

func recognition(d *dialect) string {
	var ways []string
	for _, way := range [][2]string{
		{"key ", code(d.kindKey)}, {"key ", code(d.markers...)}, {"name ", code(d.names...)},
		{"scope ", code(d.ownScopes...)}, {"`gen_ai` keys in scope ", code(d.scopes...)},
	} {
		if way[1] != "" {
			ways = append(ways, way[0]+way[1])
		}
	}
	return strings.Join(ways, "; ")
}

func spellingTable(page *strings.Builder, title string, spellings map[string][]string) {
	fmt.Fprintf(page, "\n## %s\n\n| Spelled | Becomes |\n|---|---|\n", title)
	for _, name := range slices.Sorted(maps.Keys(spellings)) {
		if len(spellings[name]) > 0 {
			fmt.Fprintf(page, "| %s | %s |\n", code(spellings[name]...), cmp.Or(code(name), "removed: it names no provider"))
		}
	}
}

func effect(r rule) string {
	target := cmp.Or(code(fields[r.field].key), map[field]string{
		totalTokens: "a check on the other counts; removed", spanKind: "the operation", someModel: "the request or response model",
	}[r.field])
	text := map[action]string{
		actHarmless: "kept if a label", actOurs: "kept if a label", actMove: target, actCopy: target + ", and kept",
		actDiscard: "removed as redundant", actContent: "stripped", actStatement: "kept without its quoted literals",
		actURL:      "cut after the host; on a server span, only the query's values go",
		actURLPath:  "stripped; on a server span, only the query's values go",
		actURLQuery: "stripped; on a server span, only its values go",
	}[r.action]
	switch {
	case r.class == content.Harmless:
		text = "kept in any shape"
	case r.class == content.ErrorText:
		text += " (error text)"
	case r.slot != content.NoSlot:
		text += " (" + [content.SlotCount]string{
			content.Input: "input", content.Output: "output", content.System: "instructions", content.Tools: "tool definitions",
			content.Arguments: "tool arguments", content.ToolResult: "tool result", content.Query: "query",
			content.Reasoning: "output", content.ReplyText: "output", content.ToolCalls: "output",
		}[r.slot] + ")"
	}
	if r.as != asIs {
		text += " as " + r.as.String()
	}
	if r.sign == signRoot {
		text += "; marks the top of the trace"
	}
	if r.failure != "" {
		text += "; " + strings.Replace(code(r.failure), "`*`", "any value", 1) + " is a failure"
	}
	return text
}
