// Keeps a colleague's chat up to date for as long as it is shared with its reader.

import { showSessionEnded } from "../session.js";
import { Connection } from "./connection.js";
import { Transcript } from "./transcript.js";

const chat = document.querySelector("[data-shared]");
const transcript = new Transcript(chat);
const banner = (name) => chat.querySelector(`[data-banner=${name}]`);

function showAccess(isShared) {
  banner("ended").hidden = isShared;
  chat.querySelector("[data-offer]").hidden = !isShared;
}

const handlers = {
  frame(frame) {
    if (!frame.messages) return handlers.offline(true);
    showAccess(true);
    document.querySelector("[data-chat-title]").textContent = frame.title;
    banner("mark").hidden = !frame.mark;
    chat.querySelector("[data-mark]").textContent = frame.mark;
    Object.assign(chat.dataset, { revision: frame.revision, state: frame.state });
    transcript.show(frame);
  },
  offline: (isOffline) => (banner("offline").hidden = !isOffline),
  refused(_, status) {
    if (status === 401) return showSessionEnded();
    showAccess(false);
    // What is left would go stale, and its badges with it.
    transcript.show({ messages: [], whole: true, has_earlier: false });
    chat.dataset.revision = "";
  },
};
new Connection(chat, handlers, { onlyPolls: true });
