// The parts of proto/regio_api/v1 that the page uses, in protobuf's JSON mapping.
// Bytes are base64 strings, and enum values are their names.

export interface Box {
  x0: number;
  y0: number;
  x1: number;
  y1: number;
}
export interface Mask {
  width: number;
  height: number;
  runs: number[];
}
export interface Image {
  id: number;
  key: string;
  path: string;
  width: number;
  height: number;
  taken: string;
  camera: string;
  metadataJson: string;
  version: string;
  takenSource: string;
  title: string;
  caption: string;
  keywords: string[];
  rating: number;
}
export interface Filter {
  labels: string[];
  folder: string;
  takenFrom: string;
  takenTo: string;
  keywords: string[];
  minRating: number;
  folderName: string;
  metadataJson: string;
}
export interface Progress {
  step: string;
  done: number;
  total: number;
}
export interface Change {
  imageId: number;
  key: string;
  label: string;
}
export interface Effect {
  photos: number;
  labels: number;
  estimated: boolean;
  gained: number;
  lost: number;
  gains: Change[];
  losses: Change[];
}

export interface Example {
  data?: string;
  imageId?: number;
  box?: Box;
  regionId?: number;
}
export interface SketchBox {
  box: Box;
  word: string;
  colour: string;
}
export interface Mark {
  imageId: number;
}
export interface Matching {
  rule?: string;
  layout?: number;
  looks?: number;
  colour?: number;
  shape?: number;
}
export interface SearchRequest {
  text?: string;
  where?: string;
  typed?: string;
  example?: Example;
  sketch?: SketchBox[];
  avoid?: string[];
  filter?: Filter;
  method?: string;
  matching?: Matching;
  relevant?: Mark[];
  irrelevant?: Mark[];
  minScore?: number;
  limit?: number;
  pageToken?: string;
}
export interface MatchedRegion {
  regionId: number;
  box: Box;
  labels: string[];
  term: string;
  isObject: boolean;
}
export interface Hit {
  image: Image;
  score: number;
  regions: MatchedRegion[];
  copies: Image[];
  mentionedIn: string[];
}
export interface SearchResponse {
  hits: Hit[];
  nextPageToken: string;
  reading: string;
  readingParts: { text: string; term: string }[];
  suggestion: string;
  notes: string[];
  terms: string[];
  matches?: number;
  matchesExact: boolean;
}

export interface Label {
  name: string;
  probability: number;
  prior: number;
  dropped: boolean;
  against: string;
  consistency?: number;
}
export interface Region {
  id: number;
  firstLevel: number;
  lastLevel: number;
  box: Box;
  area: number;
  mask: Mask;
  labels: Label[];
  runnersUp: Label[];
  corrected: boolean;
}
export interface PhotoObject {
  id: number;
  label: string;
  score: number;
  box: Box;
  corrected: boolean;
}
export interface Match {
  label: string;
  score: number;
  count: number;
  regionIds: number[];
}
export interface Border {
  regionA: number;
  regionB: number;
  length: number;
}
export interface Share {
  label: string;
  share: number;
}
export interface Annotation {
  image: Image;
  regions: Region[];
  levels: number;
  partitionLevel: number;
  acpv: Share[];
  borders: Border[];
  objects: PhotoObject[];
  contents: Match[];
}
export interface AnnotateRequest {
  data?: string;
  image?: { id: number };
  allLevels?: boolean;
  regionIds?: number[];
  withoutPreview?: boolean;
}
export interface AnnotateResponse {
  annotation: Annotation;
  preview: string;
  notes: string[];
}
export interface Correction {
  id: number;
  imageId: number;
  key: string;
  label: string;
  teaches: boolean;
  orphaned: boolean;
  box: Box;
}

export interface Collection {
  name: string;
  profile: string;
  revision: number;
  labelledRevision: number;
}
export interface Job {
  description: string;
  state: string;
  expected: number;
  done: number;
  failed: number;
  started: string;
}
export interface Failure {
  key: string;
  path: string;
  reason: string;
}
export interface CloserLook {
  waiting: number;
  running: boolean;
  secondsLeft?: number;
  failure: string;
}
export interface GetStatusResponse {
  collection: Collection;
  images: number;
  classes: number;
  rules: number;
  pending: number;
  orphanedCorrections: number;
  jobs: Job[];
  failureCount: number;
  failures: Failure[];
  missing: number;
  relabelFailure?: { reason: string };
  closerLook?: CloserLook;
}
export interface Frequency {
  label: string;
  images: number;
  area: number;
}
export interface Pair {
  labelA: string;
  labelB: string;
  images: number;
}
export interface SummariseResponse {
  images: number;
  frequencies: Frequency[];
  pairs: Pair[];
}

export interface Class {
  name: string;
  synonyms: string[];
  parent: string;
  looksFor: string[];
  prior?: number;
  trained?: boolean;
}
export interface ClassEdit {
  add?: Class;
  remove?: { name: string; force: boolean; maxCorrectionId?: number };
  rename?: { name: string; to: string };
  merge?: { name: string; to: string };
  unset?: { name: string; synonyms: string[]; parent: boolean; prior: boolean };
}
export interface Rule {
  classA: string;
  classB: string;
  consistency?: number;
  origin?: string;
}

/** A dry run, or a save that requires the collection to be at revision `ifRevision`. */
export type EditMode = { dryRun: true } | { ifRevision: number };

/** Each method's request type, without `collection`, and its response type. */
export type Methods = {
  Annotate: [AnnotateRequest, AnnotateResponse];
  CorrectLabel: [
    { image: { id: number }; regionId: number; label: string; teach: boolean; dryRun?: boolean },
    { effect?: Effect },
  ];
  DeleteCorrection: [{ correctionId: number }, object];
  EditClasses: [{ edits: ClassEdit[] } & EditMode, { effect?: Effect }];
  EditRules: [{ set?: Rule[]; remove?: Rule[] } & EditMode, { effect?: Effect }];
  GetStatus: [object, GetStatusResponse];
  LearnRules: [EditMode, { rules: Rule[]; effect?: Effect }];
  ListClasses: [object, { classes: Class[] }];
  ListCollections: [object, { collections: Collection[]; canWrite: boolean; originals: boolean }];
  ListCorrections: [{ imageId?: number }, { corrections: Correction[] }];
  ListDuplicates: [
    { pageSize: number; pageToken: string },
    { groups: { images: Image[] }[]; nextPageToken: string; progress?: Progress },
  ];
  ListFolders: [{ filter: Filter; parent: string }, { folders: { key: string; images: number }[] }];
  ListImages: [
    {
      filter: Filter;
      newestFirst: boolean;
      pageSize: number;
      pageToken: string;
      startMonth?: string;
    },
    { images: Image[]; nextPageToken: string; undated: number },
  ];
  ListMonths: [{ filter: Filter }, { months: { month: string; images: number }[] }];
  ListRules: [object, { rules: Rule[] }];
  ListTaught: [{ image: { id: number } }, { regionIds: number[] }];
  Search: [SearchRequest, SearchResponse];
  Summarise: [object, SummariseResponse];
};
