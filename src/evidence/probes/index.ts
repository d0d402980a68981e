export * from './backend.ts';
export * from './base-request.ts';
export * from './doors.ts';
export * from './legacy-side.ts';
export * from './listening.ts';
export * from './own-session.ts';
export * from './pages.ts';
export * from './served-revisions.ts';
