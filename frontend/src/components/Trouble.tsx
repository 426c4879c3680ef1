import { ApiError } from "../api/client";
import { sentence } from "../format";

export function Trouble({ error }: { error: Error | null }) {
  if (!error) return null;
  return (
    <p className="banner bad" role="alert">
      {error instanceof ApiError ? sentence(error.message) : "The service is not answering."}
    </p>
  );
}
