// Package crawler walks a site and reports its broken links.
package crawler

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
)

const maxBodyBytes = 2 << 20

// Our pages are generated, so attributes are always double-quoted.
var hrefPattern = regexp.MustCompile(`href="([^"#]+)`)

// Crawl visits up to limit pages, breadth first, and returns those that failed.
func Crawl(ctx context.Context, client *http.Client, start *url.URL, limit int) map[string]error {
	broken := make(map[string]error)
	seen := map[string]bool{start.String(): true}
	queue := []*url.URL{start}

	for n := 0; len(queue) > 0 && n < limit && ctx.Err() == nil; n++ {
		page := queue[0]
		queue = queue[1:]

		body, err := fetch(ctx, client, page.String())
		if err != nil {
			broken[page.String()] = err
			continue
		}
		for _, match := range hrefPattern.FindAllSubmatch(body, -1) {
			link, err := page.Parse(string(match[1]))
			// Stay on one host and queue each page only once.
			if err != nil || link.Host != start.Host || seen[link.String()] {
				continue
			}
			seen[link.String()] = true
			queue = append(queue, link)
		}
	}
	return broken
}

func fetch(ctx context.Context, client *http.Client, address string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fmt.Errorf("build request: %w", err)
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("unexpected status %s", resp.Status)
	}
	return io.ReadAll(io.LimitReader(resp.Body, maxBodyBytes))
}
