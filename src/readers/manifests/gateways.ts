/** Whether a neighbour that can reach the server is a gateway. A database or a metrics collector can reach it too. */

/** Products that do nothing but stand before other servers. */
const PRODUCTS =
  /^(?:agentgateway|apisix|caddy|contour|emissary|envoy(?:proxy)?|haproxy(?:-ingress)?|ingress-nginx|(?:istio-)?ingressgateway|kong(?:-gateway)?|krakend|nginx(?:-ingress|-unprivileged)?|oauth2-proxy|openresty|pomerium|traefik|tyk-gateway)$/;
/** Only the bare role counts: a `payment-gateway` stands before something else. */
const ROLES = /^(?:(?:api|mcp)[-_])?gateway$|^reverse[-_]proxy$/;
const NAMING_LABELS = /^(?:app|k8s-app|istio|app\.kubernetes\.io\/name)$/;

export function isGatewayName(name: string): boolean {
  return PRODUCTS.test(name) || ROLES.test(name);
}

export function isGatewayImage(image: string): boolean {
  return isGatewayName(image.replace(/@.*|:[^/]*$/g, '').replace(/^.*\/|:.*/g, ''));
}

export function isGatewayLabel(key: string, value: string): boolean {
  return key === 'gateway.networking.k8s.io/gateway-name' || (NAMING_LABELS.test(key) && isGatewayName(value));
}

/** It connects outwards, and lets callers in that way, past every rule on ingress. */
export function isTunnelImage(image: string): boolean {
  return /cloudflared|ngrok|tailscale|tunnel|frpc|inlets|wireguard|zrok|autossh|chisel/.test(image);
}
