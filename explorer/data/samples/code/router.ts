export type Method = "GET" | "POST" | "PUT" | "DELETE";
export type Params = Record<string, string>;
export type Handler = (request: Request, params: Params) => Response | Promise<Response>;

interface Route {
  method: Method;
  segments: string[];
  handler: Handler;
}

const split = (path: string): string[] => path.split("/").filter(Boolean);

/** Match a path against a pattern such as `/albums/:id/tracks`. */
function match(pattern: string[], path: string[]): Params | null {
  if (pattern.length !== path.length) return null;

  const params: Params = {};
  for (const [index, segment] of pattern.entries()) {
    if (segment.startsWith(":")) {
      params[segment.slice(1)] = path[index];
    } else if (segment !== path[index]) {
      return null;
    }
  }
  return params;
}

export class Router {
  private readonly routes: Route[] = [];

  /** Routes are tried in the order they were added. */
  on(method: Method, pattern: string, handler: Handler): this {
    this.routes.push({ method, segments: split(pattern), handler });
    return this;
  }

  async handle(request: Request): Promise<Response> {
    let path: string[];
    try {
      // Decode after splitting so that %2F stays inside its segment.
      path = split(new URL(request.url).pathname).map(decodeURIComponent);
    } catch {
      return new Response("Malformed path", { status: 400 });
    }

    const allowed = new Set<Method>();
    for (const route of this.routes) {
      const params = match(route.segments, path);
      if (params === null) continue;
      if (route.method === request.method) return route.handler(request, params);
      allowed.add(route.method);
    }

    if (allowed.size > 0) {
      const headers = { Allow: [...allowed].join(", ") };
      return new Response("Method not allowed", { status: 405, headers });
    }
    return new Response("Not found", { status: 404 });
  }
}
