/** Each is matched against a host and path, and the first that fits counts. */
const PROVIDERS: Readonly<Record<string, RegExp>> = {
  Firebase:
    /^(www\.googleapis\.com\/.*\/securetoken(@|%40)|(firebase\w*|securetoken|identitytoolkit)\.googleapis\.com\/)/,
  // A project's own service account has keys of its own, at the same host.
  Google: /^((www|oauth2)\.googleapis\.com|www\.gstatic\.com|accounts\.google\.com)\/(?!.*\.iam\.gserviceaccount\.com)/,
  Apple: /^(appleid|account)\.apple\.com\//,
  Microsoft:
    /^([^/]+\.)?(microsoftonline\.(com|us|cn)|login\.(microsoft\.com|live\.com|chinacloudapi\.cn)|(login|sts)\.windows\.net|ciamlogin\.com)\//,
};

/** Names the provider, if it is one known to sign all its customers' tokens with these keys. It makes no request. */
export function sharedKeysProvider(jwksUrl: string): string | undefined {
  const { hostname, pathname } = new URL(jwksUrl);
  const address = hostname.replace(/\.$/, "") + pathname;
  return Object.keys(PROVIDERS).find((name) => PROVIDERS[name].test(address));
}
