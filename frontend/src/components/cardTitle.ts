import { createContext } from "react";

/** Names the figures in a card, and their files. */
export const CardTitle = createContext("Figure");
