/**
 * The little of Preact that the report uses. Preact's own types load the DOM library for the whole project, after which
 * a stray `name`, `status` or `document` anywhere would pass the type check. tsconfig.json maps Preact here instead.
 */
export interface VNode<Props = object> {
  type: unknown;
  props: Props;
}

export type ComponentChildren = VNode | string | number | boolean | null | undefined | ComponentChildren[];

export namespace JSX {
  type Element = VNode;
  type ElementType = string | ((props: never) => ComponentChildren);
  interface ElementChildrenAttribute {
    children: unknown;
  }
  type IntrinsicElements = Record<string, { children?: ComponentChildren; [attribute: string]: unknown }>;
}
