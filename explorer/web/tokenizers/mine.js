export { keepFiles } from "./user_tokenizers.js";
