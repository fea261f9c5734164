// A small HTTP server with a heartbeat. It writes its port to the file `port`.
'use strict';
const server = require('node:http').createServer((_request, response) => response.end('hello'));
server.listen(0, '127.0.0.1', () => {
  const address = /** @type {import('node:net').AddressInfo} */ (server.address());
  require('node:fs').writeFileSync('port', `${address.port}`);
});
setInterval(function heartbeat() {}, 100);
