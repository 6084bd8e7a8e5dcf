package admin

import (
	"net/http"
	"slices"
	"strconv"
)

// pager shows the rows From to To, counting from 1, of a list's Total.
type pager struct {
	From, To, Total int
	// Pages is empty if there is only one.
	Pages []pageLink
}

// pageLink has no URL for the page at hand.
type pageLink struct {
	Number int
	URL    string
}

// newPager reads the page's number from the parameter with the list's name, which is also its heading's anchor.
func newPager(r *http.Request, name string, total, each int) pager {
	last := max((total+each-1)/each, 1)
	current, _ := strconv.Atoi(r.FormValue(name)) // anything else is the first
	current = min(max(current, 1), last)
	p := pager{From: (current-1)*each + 1, To: min(current*each, total), Total: total}
	if last == 1 {
		return p
	}
	// With steps that double, any page is a few clicks away.
	numbers := []int{current}
	for step := 1; step < 2*last; step *= 2 {
		numbers = append(numbers, max(current-step, 1), min(current+step, last))
	}
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		link := pageLink{Number: number}
		if number != current {
			link.URL = linkWith(r, name, strconv.Itoa(number)) + "#" + name
		}
		p.Pages = append(p.Pages, link)
	}
	return p
}
