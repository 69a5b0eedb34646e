// A refused key's page is the answer to a POST, which Back or a reload would offer to send again. This makes it a GET.
history.replaceState(null, "");
