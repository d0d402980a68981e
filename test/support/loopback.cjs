// server-everything has no option for its address and would listen on every interface.
const { Server } = require('node:net');

const listen = Reflect.get(Server.prototype, 'listen');
Server.prototype.listen = function listenOnLoopback(_port, onListening) {
  return listen.call(this, 0, '127.0.0.1', () => {
    onListening?.();
    process.send(this.address().port);
  });
};
