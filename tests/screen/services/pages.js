// A service that renders pages, for the screenshots. Its argument is the port.
const http = require("http");

const products = Array.from({ length: 2000 }, (_, i) => `Nuts & bolts, size <${i}>`);

function escapeHtml(text) {
  let escaped = "";
  for (const character of text) {
    escaped += character === "&" ? "&amp;" : character === "<" ? "&lt;" : character;
  }
  return escaped;
}

function renderPage(request, response) {
  response.end(products.map((product) => `<li>${escapeHtml(product)}</li>`).join("\n"));
}

http.createServer(renderPage).listen(Number(process.argv[2]), "127.0.0.1");
