package content

import "testing"

const traceback = `Traceback (most recent call last):
  File "app.py", line 3, in ask
    client.post(url, timeout=timeout)
KeyError: 'a'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "app.py", line 5, in ask
    raise Oops(reason)
    ^^^^^^^^^^^^^^^^^^
shop.errors.Oops: no such order
Paris: a second line`

func TestClassAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"OrderDbTimeout: order 17":                          "OrderDbTimeout timeout",
		"Error: OrderDbTimeout: order 17":                   "OrderDbTimeout timeout",
		"Error: boom\n    at onTimeout (net.js:1:2)":        "Error ",
		"java.net.ConnectException: refused\n\tat a.B(B:1)": "java.net.ConnectException connection",
		"TypeError [ERR_X]: boom":                           "TypeError ",
		"ValueError('boom')Traceback (most recent timeout":  "ValueError ",
		"<class 'shop.Oops'>":                               "shop.Oops ",
		"asyncio.exceptions.CancelledError":                 "asyncio.exceptions.CancelledError cancelled",
		traceback:                                           "shop.errors.Oops not_found",

		"Paris: no flights":       " ",
		"JaneDoe: hello":          " ",
		"Failed: order 429":       " ",
		"Timeout is what he said": " timeout",

		"429 Too Many Requests": " rate_limit",
		"Error code: 401 - {'message': 'connection is not yours'}":      " auth",
		"Request failed with status code 503":                           " server",
		`{"error":{"code":400,"status":"INVALID_ARGUMENT"}}`:            " invalid_request",
		"400 This model's maximum context length is 8192 tokens":        " context_length",
		"Error code: 400 - {'code': 'content_filter'}":                  " content_filter",
		"You exceeded your current quota":                               " rate_limit",
		"context deadline exceeded":                                     " timeout",
		"context canceled":                                              " cancelled",
		"connect ECONNREFUSED 127.0.0.1:443":                            " connection",
		"Incorrect API key provided":                                    " auth",
		"ENOENT: no such file or directory":                             " not_found",
		"overloaded_error":                                              " server",
		"1 validation error for Order":                                  " invalid_request",
		"TypeError: got an unexpected keyword argument 'author_quoted'": "TypeError ",
	} {
		if got := ClassIn(text) + " " + string(CauseIn(text)); got != want {
			t.Errorf("%s\n got %q, want %q", text, got, want)
		}
	}
}
