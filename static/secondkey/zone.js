// Tells the server the reader's time zone, for pages that count in days. It runs before the page is drawn, so that the
// one reload after a first visit or a journey loses nothing that was typed.
"use strict";

(() => {
  const reported = () => document.cookie.match(/(?:^|; )secondkey_zone=([^;]*)/)?.[1] ?? "UTC";
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (!zone || zone === reported()) return;
  document.cookie = `secondkey_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
  if (zone === reported()) location.reload();
})();
