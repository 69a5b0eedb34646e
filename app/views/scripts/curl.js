// A request as the curl command that makes it.

// Pasted into a terminal, a control character acts as a key, even between quotes, or reorders what is shown.
const CONTROLS = /(?!\n)[\p{Control}\p{Bidi_Control}]/gu;

/** Leaves the single quotes, for printf to make the character from its bytes. */
function printed(character) {
  const bytes = [...new TextEncoder().encode(character)].map((byte) => `\\${byte.toString(8)}`);
  return `'"$(printf '${bytes.join("")}')"'`;
}

function forShell(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''").replace(CONTROLS, printed)}'`;
}

/** curl reads ; and , in a file's name as its own syntax, unless the name is in double quotes. */
const forCurl = (name) => (/^\w[\w.-]*$/.test(name) ? name : `"./${name.replace(/["\\]/g, "\\$&")}"`);

/** Options go as --form-string, since -F would read a value that starts with @ or < as the name of a file. */
export function curlCommand(url, fileName, options, needsKey) {
  return [
    `curl ${forShell(url.href)} -H 'Accept: text/plain'`,
    ...(needsKey ? ['-H "Authorization: Bearer $KEY"'] : []),
    `-F ${forShell(`data=@${forCurl(fileName)}`)}`,
    ...options.map(([name, value]) => `--form-string ${forShell(`${name}=${value}`)}`),
  ].join(" \\\n  ");
}
