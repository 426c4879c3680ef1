import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import type { Values } from "../form/schema";
import { answer, api } from "./client";
import { PAGE_SIZE } from "./queries";

export interface Upload {
  file: File;
  inputs: File | undefined;
  reading: Values;
}

export function useDatasets(page: number, limit = PAGE_SIZE) {
  const query = { offset: page * limit, limit };
  return useQuery({
    queryKey: ["datasets", page, limit],
    queryFn: () => answer(api.GET("/api/v1/datasets", { params: { query } })),
    placeholderData: keepPreviousData,
  });
}

export function useDataset(id: string) {
  return useQuery({
    queryKey: ["dataset", id],
    queryFn: () => answer(api.GET("/api/v1/datasets/{id}", { params: { path: { id } } })),
    staleTime: Infinity,
  });
}

export function useEnvironments() {
  return useQuery({
    queryKey: ["environments"],
    queryFn: () => answer(api.GET("/api/v1/environments")),
    staleTime: Infinity,
  });
}

type Model = "machine" | "generator";

export function useAlarms(id: string, dataset: string, model: Model) {
  const params = { path: { id }, query: { dataset, model } };
  return useQuery({
    queryKey: ["alarms", id, dataset, model],
    queryFn: () => answer(api.GET("/api/v1/runs/{id}/alarms", { params })),
    enabled: dataset !== "",
    staleTime: Infinity,
  });
}

export function useScore(id: string, dataset: string, model: Model) {
  const params = { path: { id }, query: { dataset, model } };
  return useQuery({
    queryKey: ["score", id, dataset, model],
    queryFn: () => answer(api.GET("/api/v1/runs/{id}/score", { params })),
    enabled: dataset !== "",
    staleTime: Infinity,
  });
}

export function useUpload() {
  const navigate = useNavigate();
  const queries = useQueryClient();
  return useMutation({
    mutationFn: ({ file, inputs, reading }: Upload) => {
      const form = new FormData();
      form.set("file", file);
      if (inputs) form.set("inputs", inputs);
      form.set("reading", JSON.stringify(reading));
      // The generated type spells a file as a string.
      return answer(api.POST("/api/v1/datasets", { body: form as never }));
    },
    onSuccess: (dataset) => {
      void queries.invalidateQueries({ queryKey: ["datasets"] });
      void navigate(`/datasets/${dataset.id}`);
    },
  });
}
