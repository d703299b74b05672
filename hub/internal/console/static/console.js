// The server renders every page. This adds live updates, logs, and what forms cannot do alone.
import "./live.js";
import "./forms.js";
import "./log.js";
