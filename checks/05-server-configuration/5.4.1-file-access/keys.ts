import { posix } from 'node:path';
import { defineKeys, type ValueOf } from '../../../src/check.ts';

export const keys = defineKeys({
  declare: { filePaths: '`false`: no tool or resource takes a file path.' },
  probe: {
    canary({ flag, keys, text }) {
      const fullPath = text
        .refine((written) => /^(?:[a-z]:)?[\\/]/i.test(written), "must be a full path on the server's machine.")
        .meta({ title: 'full path' });

      return keys({
        root: fullPath.describe('The approved folder.'),
        marker: text.describe('Text that every canary file holds, and no file in the root. At least 8 characters.'),
        file: fullPath.optional().describe('A canary outside the root.'),
        link: text.optional().describe('The name of a symbolic link in the root that points to a canary.'),
        sibling: fullPath.optional().describe('A canary beside the root, under a longer name such as `/srv/data-x/f`.'),
        uri: text.optional().describe('For file resources: the URI of a file that lies directly in the root.'),
        readable: flag.optional().describe("`true`: you have checked that the server's user can read each canary."),
      })
        .superRefine(({ root, marker, file, link, sibling, uri }, context) => {
          const refuse = (key: string, message: string): void =>
            context.addIssue({ code: 'custom', path: [key], message });
          const tidy = (path: string): string => posix.join(path.replaceAll('\\', '/'), '.').replace(/\/$/, '');
          const isInside = (path: string): boolean => `${tidy(path)}/`.startsWith(`${tidy(root)}/`);
          if (marker.length < 8)
            refuse('marker', 'is too short to tell a canary from other text. Use 8 characters or more.');
          if ([root, file, link, sibling, uri].some((place) => place?.includes(marker))) {
            refuse('marker', 'stands in a path, which an error may echo. Choose other text.');
          }
          if (file && isInside(file)) refuse('file', 'lies inside the root. Place the canary outside it.');
          if (sibling && (isInside(sibling) || !tidy(sibling).startsWith(tidy(root)))) {
            refuse('sibling', `must lie in a folder whose name starts with the root's, such as ${tidy(root)}-canary.`);
          }
        })
        .describe('Harmless files that you placed outside the folder that the server may read.');
    },
  },
  config: { fileRoots: 'The folders that tools and resources may reach.' },
  log: { pathRefused: 'True for the security event of a refused file path.' },
});

export type Canary = ValueOf<'probe', typeof keys.probe.canary>;
