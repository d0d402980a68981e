import { expect, test } from 'vitest';
import { splitWords } from '../src/readers/commands/shell-words.ts';
import { bytesOf } from '../src/readers/units.ts';

test.each([
  [2048, 2048],
  ['2048 bytes', 2048],
  ['64kb', 65_536],
  ['1.5 MiB', 1_572_864],
  ['10m', 10_485_760],
  ['1G', 1_073_741_824],
  ['10 tokens', undefined],
  ['1,5mb', undefined],
  ['-1', undefined],
  [[1024], undefined],
  [undefined, undefined],
])('the size %j is %j bytes', (written, bytes) => {
  expect(bytesOf(written)).toBe(bytes);
});

test.each([
  [`node  "my server.js" --name='a b'`, false, ['node', 'my server.js', '--name=a b']],
  [String.raw`run a\ b "say \"hi\"" 'c\d'`, false, ['run', 'a b', 'say "hi"', String.raw`c\d`]],
  ['login $(cat /run/a b) ""', true, ['login', '$(cat /run/a b)', '']],
  ['x=$(curl -H "Key: a b")', false, ['x=$(curl', '-H', 'Key: a b)']],
  ['echo "open', false, ['echo', '"open']],
  [String.raw`node "\\host\my files\" C:\data\ x`, true, ['node', '\\\\host\\my files\\', 'C:\\data\\', 'x']],
])('the words of %s', (line, mayBeWindows, words) => {
  expect(splitWords(line, { mayBeWindows })).toEqual(words);
});
