// A request as the curl command that makes it.

const forShell = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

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
