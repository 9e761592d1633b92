// Tells the side panel, if this page is in one, before anything has happened here.

window.frameElement?.dispatchEvent(new Event("envoy:framed"));

export const inPanel = document.documentElement.hasAttribute("data-panel");
