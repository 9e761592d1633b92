// Tells the side panel, if this page is in one, before anything has happened here.

window.frameElement?.dispatchEvent(new Event("envoy:framed"));

/** The <envoy-panel> around this page, if there is one. */
export const panel = window.frameElement?.getRootNode().host;
